"""Compiling a function for the device in use. Nothing here changes a global setting."""

import functools
import threading
from collections.abc import Callable, Hashable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxcomp.core import devices, xla

# Do not add xla_cpu_copy_insertion_use_region_analysis: in jaxlib 0.10 it drops needed copies.
# Nor turn off xla_cpu_multi_thread_eigen: some small products, such as 18 x 16 by 16 x 27, then
# compile until memory runs out.
_CPU_OPTIONS: dict[str, Any] = {
    "xla_cpu_prefer_vector_width": 512,
    # At 3, short loops are unrolled before they can be vectorised, and compiling is slower too.
    "xla_backend_optimization_level": 2,
    # The first pass would split each reduction into windows that do not vectorise.
    "xla_disable_hlo_passes": "tree_reduction_rewriter,cpu-parallel-task-assigner",
    # Library fusions cannot be placed inside one kernel.
    "xla_cpu_experimental_ynn_fusion_type": "",
}

#: Without this a GPU adds up a scatter in any order, and the same call gives other bits.
ACCELERATOR_OPTIONS: dict[str, Any] = {"xla_gpu_deterministic_ops": True}

_MOST_PROGRAMS = 64


@functools.cache
def _accepts_options() -> bool:
    """Whether this XLA knows the options. If a later one does not, all still runs, more slowly."""
    try:
        jax.jit(lambda: None).lower().compile(_CPU_OPTIONS)
    except jax.errors.JaxRuntimeError:
        return False
    return True


def bounded_jit(function: Callable[..., Any], **arguments: Any) -> Callable[..., Any]:
    """`jax.jit`, which keeps only the programs that were used last, so that memory stays flat."""
    static, lock = arguments.get("static_argnums"), threading.Lock()

    @functools.lru_cache(_MOST_PROGRAMS)
    def program(*signature: Hashable) -> Callable[..., Any]:
        """JAX keeps what it compiles for as long as the function lives, so each has its own."""
        return jax.jit(functools.wraps(function)(lambda *args: function(*args)), **arguments)

    @functools.wraps(function)
    def call(*args: Any) -> Any:
        leaves, structure = jax.tree.flatten(args)
        shapes = [getattr(leaf, "shape", ()) for leaf in leaves]
        with lock:
            compiled = program(None if static is None else args[static], structure, *shapes)
        return compiled(*args)

    return call


def jit(
    function: Callable[..., Any], trains: int | None = None, **arguments: Any
) -> Callable[..., Any]:
    """`jax.jit` for a top-level function that may use `xla.one_kernel`.

    If it `trains` the states at that place among its arguments, an accelerator reuses their memory.
    """

    @functools.wraps(function)
    def marked(*args: Any) -> Any:
        with xla.tuned():
            return function(*args)

    tuned = bounded_jit(marked, compiler_options=_CPU_OPTIONS, **arguments)
    usual = bounded_jit(function, **arguments)
    options = None if trains is None else ACCELERATOR_OPTIONS
    donating = bounded_jit(function, donate_argnums=trains, compiler_options=options, **arguments)

    @functools.wraps(function)
    def call(*args: Any) -> Any:
        if not devices.on_cpu():
            return donating(*args)
        return (tuned if _accepts_options() else usual)(*args)

    return call


def numpy_on_cpu(function: Callable[..., Any]) -> Callable[..., Any]:
    """`function(xp, *args)`: compiled with `jax.numpy` as xp, or on a CPU run by NumPy at once."""
    compiled = bounded_jit(lambda *args: function(jnp, *args))

    def call(*args: Any) -> Any:
        if not devices.on_cpu():
            return compiled(*args)
        with np.errstate(over="ignore", invalid="ignore"):
            return function(np, *jax.tree.map(_on_host, args))

    return call


def is_key(array: Any) -> bool:
    """Whether an array holds random keys, which NumPy cannot."""
    return isinstance(array, Array) and jax.dtypes.issubdtype(array.dtype, jax.dtypes.prng_key)


def _on_host(value: Any) -> Any:
    return np.asarray(value) if isinstance(value, Array) and not is_key(value) else value
