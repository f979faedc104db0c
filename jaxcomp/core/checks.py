"""Checks of single arguments. Each message names the argument, what arrived and what would work."""

from collections.abc import Collection
from numbers import Integral

import psutil

LARGEST_COUNT = 2**31 - 1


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
    """Refuse a request for `size` bytes that this machine cannot hold."""
    total = psutil.virtual_memory().total
    if size > total:
        raise MemoryError(
            f"{what} would take {size / 1e9:,.1f} GB, and this machine has {total / 1e9:,.1f} GB: "
            f"{remedy}"
        )
