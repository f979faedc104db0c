"""The few things that a GPU's threads do beyond arithmetic, for Pallas's interpreter.

A value is a `[BLOCK]` vector with a number for each thread. `mosaic.py` does the same on a GPU.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar

import jax.numpy as jnp
from jax import Array, lax
from jax.experimental import pallas

from jaxcomp.engines.kernel.layout import BLOCK, WARP
from jaxcomp.engines.lanes import COMBINE


class Threads:
    """One block of threads."""

    #: Stand-ins for the elementwise primitives that the back end lacks.
    special: ClassVar[Mapping[str, Callable[..., Array]]] = {}

    def launch(self, body: Callable[..., None], results: Any, blocks: int) -> Callable[..., Any]:
        """The kernel that calls `body(block, *inputs, *outputs)` for each block."""
        return pallas.pallas_call(
            lambda *refs: body(pallas.program_id(0), *refs), results, grid=(blocks,), interpret=True
        )

    def own(self, value: Array) -> Array:
        """A value in the form that a loop carries: held by each thread, even if all are alike."""
        return jnp.broadcast_to(value, (BLOCK,))

    def read(self, table: Any, row: Array, column: Array, offsets: Sequence[int]) -> list[Array]:
        """`table[row, column + offset]` for each offset, with each thread's own row and column."""
        return [table[...][row, column + offset] for offset in offsets]

    def swap(self, value: Array, distance: int) -> Array:
        """The value in the thread whose number differs from this one's by the bit `distance`."""
        return value[jnp.arange(BLOCK) ^ distance]

    def over_warp(self, reduction: str, value: Array) -> Array:
        """The "min" or "max" of 32-bit integers over each warp."""
        return jnp.repeat(getattr(jnp, reduction)(value.reshape(-1, WARP), axis=1), WARP)

    def anywhere(self, flags: Array) -> Array:
        """One boolean, which is true in at least the warps where some thread's flag is."""
        return flags.any()

    def across(self, reduction: str, value: Array, begin: int, end: int) -> Array:
        """Reduce over the threads whose numbers differ only in the bits from `begin` up to `end`.

        Threads that differ in lower bits must hold the same value.
        """
        value = self.own(value)
        if end == BLOCK:
            whole = self.own(getattr(jnp, reduction)(value))
            return lax.div(whole, value.dtype.type(begin)) if reduction == "sum" else whole
        if end == WARP > begin and reduction != "sum" and value.dtype == jnp.int32:
            return self.over_warp(reduction, value)
        for bit in range(begin.bit_length(), end.bit_length()):
            value = COMBINE[reduction](value, self.swap(value, 2 ** (bit - 1)))
        return value
