"""The device that work now goes to, and the host beside it."""

import contextlib
import os
from typing import Any

import jax

#: What an accelerator that does not report its memory is taken to have.
_USUAL_MEMORY = 16 * 2**30


def current() -> jax.Device:
    """The device on which new arrays land."""
    chosen = jax.default_device.value
    return jax.local_devices(backend=chosen)[0] if isinstance(chosen, str | None) else chosen


def on_cpu() -> bool:
    """Whether work goes to the CPU, and not to a GPU or TPU."""
    return current().platform == "cpu"


def runs_kernels() -> bool:
    """Whether work goes to a GPU that Mosaic GPU supports: NVIDIA's Hopper or a later one."""
    device = current()
    return "cuda" in device.client.platform_version and float(device.compute_capability) >= 9


def memory() -> int:
    """The bytes that JAX may use on the current accelerator."""
    return (current().memory_stats() or {}).get("bytes_limit", _USUAL_MEMORY)


def cores() -> int:
    """How many of the host's cores this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def host() -> contextlib.AbstractContextManager[Any]:
    """A context in which work goes to the CPU, unless `JAX_PLATFORMS` leaves the CPU out."""
    platforms = jax.config.values["jax_platforms"]
    if on_cpu() or (platforms and "cpu" not in platforms.split(",")):
        return contextlib.nullcontext()
    return jax.default_device(jax.local_devices(backend="cpu")[0])
