"""Telling whether a user's function would now compute what it did before."""

import gc
import hashlib
import warnings
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from jaxcomp.core import devices

#: For each digest of a program that reads NumPy arrays, a digest of those arrays, unrounded.
_unrounded: dict[str, str | None] = {}


def edition(function: Callable[..., Any], *examples: Any) -> str:
    """A digest of the program that the function now makes, every number that it reads included.

    JAX keeps compiled code by function, and cannot see a variable change. This can.
    """
    digest, reads_arrays = _program(function, examples)
    if not reads_arrays:
        return digest
    # JAX reuses its 32-bit copy of a NumPy array while any program holds that copy, even if the
    # array has since been changed in place.
    arrays = _arrays(function, examples)
    if _unrounded.get(digest, arrays) != arrays:
        jax.clear_caches()
        gc.collect()
        digest, _ = _program(function, examples)
    _unrounded[digest] = arrays
    return digest


def _program(function: Callable[..., Any], examples: Any) -> tuple[str, bool]:
    """A digest of the function's program, and whether it reads any NumPy array."""
    with devices.host():
        traced = jax.jit(lambda *args: function(*args)).trace(*examples)
        text = traced.lower().as_text()
    return hashlib.sha256(text.encode()).hexdigest(), bool(_numpy(traced.jaxpr.consts))


def _arrays(function: Callable[..., Any], examples: Any) -> str | None:
    """A digest of the NumPy arrays that the function reads, if it can be traced in 64 bits."""
    try:
        with devices.host(), jax.enable_x64(), warnings.catch_warnings(action="ignore"):
            arrays = _numpy(jax.make_jaxpr(lambda *args: function(*args))(*examples).consts)
    except Exception:  # A user's code, written for 32 bits, may fail there in any way.
        return None
    return hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()


def _numpy(constants: Any) -> list[np.ndarray]:
    return [np.asarray(value) for value in constants if not isinstance(value, jax.Array)]


class Edition:
    """A function that is equal to another, as a static argument, only if their programs are."""

    def __init__(self, function: Callable[..., Any], *examples: Any) -> None:
        self.function, self.digest = function, edition(function, *examples)

    def __hash__(self) -> int:
        return hash(self.digest)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Edition) and self.digest == other.digest

    def __repr__(self) -> str:
        return self.digest
