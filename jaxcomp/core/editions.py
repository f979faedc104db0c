"""Telling whether a user's function would now compute what it did before."""

import hashlib
from collections.abc import Callable
from typing import Any

import jax

from jaxcomp.core import devices


def edition(function: Callable[..., Any], *examples: Any) -> str:
    """A digest of the program that the function now makes, every number that it reads included.

    JAX keeps compiled code by function, and cannot see a variable change. This can.
    """
    with devices.host():
        text = jax.jit(lambda *args: function(*args)).lower(*examples).as_text()
    return hashlib.sha256(text.encode()).hexdigest()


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
