"""Checks of single arguments. Each message names the argument, what arrived and what would work."""

import contextlib
import functools
from collections.abc import Collection
from numbers import Integral
from pathlib import Path, PurePosixPath

import psutil

LARGEST_COUNT = 2**31 - 1

_MEMBERSHIPS, _CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
#: The file with a control group's limit, by the controller's name, which version 2 leaves empty.
_MEMORY_LIMITS = {"": "memory.max", "memory": "memory.limit_in_bytes"}


def count(name: str, value: object, least: int = 1) -> int:
    """`value` as a whole number that JAX's 32-bit integers can hold."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}")
    if int(value) > LARGEST_COUNT:
        raise ValueError(f"{name} must be at most {LARGEST_COUNT:,}, not {value:,}")
    return int(value)


def choice(name: str, value: object, options: Collection[str]) -> None:
    """Refuse a `value` that is not one of `options`."""
    if not isinstance(value, str) or value not in options:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}, not {value!r}")


def fits_in_memory(what: str, size: float, remedy: str) -> None:
    """Refuse a request for `size` bytes that this machine, or this container, cannot hold."""
    total = psutil.virtual_memory().total
    limit = min([total, *_memory_limits(_MEMBERSHIPS, _CGROUPS)])
    if size > limit:
        holder = "this machine has" if limit == total else "this process is limited to"
        raise MemoryError(
            f"{what} would take {size / 1e9:,.1f} GB, and {holder} {limit / 1e9:,.1f} GB: {remedy}"
        )


@functools.cache
def _memory_limits(memberships: Path, root: Path) -> list[int]:
    """The bytes allowed by each of this process's control groups, and by those above them."""
    limits = []
    for line in memberships.read_text().splitlines() if memberships.exists() else ():
        _, controller, group = line.split(":", 2)
        if controller in _MEMORY_LIMITS:
            own = PurePosixPath(group.lstrip("/"))
            for folder in own, *own.parents:
                file = root / controller / folder / _MEMORY_LIMITS[controller]
                with contextlib.suppress(OSError, ValueError):  # No limit is no file, or "max".
                    limits.append(int(file.read_text()))
    return limits
