"""The arithmetic of one training step, in forms that are quick in a CPU's kernel.

Anywhere else, each is the usual call.
"""

import functools
import math
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxcomp.core import xla
from jaxcomp.core.xla import LANES, in_memory, pick, put

#: A table of up to this many numbers stays in the first-level cache.
_CACHED = 10_000
#: A float32 has this bias in its exponent, and this many bits of fraction.
_BIAS, _FRACTION = 127, 23
#: The polynomial that is 1 at 0 and nearest to `2^f` for `|f| <= 1/2`, highest power first.
_POWER_OF_TWO = 0.00132647274, 0.00967151297, 0.0555073375, 0.240222421, 0.693146978, 1.0


def sum_over_rows(term: Callable[..., Array], *tables: Array) -> Array:
    """The sum of `term(*rows)` down some tables. A CPU would not vectorise their reduction."""
    if not xla.tuning() or tables[-1].shape[-1] < LANES // 2:
        return jax.vmap(term)(*tables).sum(axis=0)
    return in_memory(xla.total(len(tables[0]), lambda row: term(*(pick(t, row) for t in tables))))


def times(rows: Array, table: Array) -> Array:
    """`rows @ table`, for one or two rows. A large table is read once for both."""
    if xla.tuning() and len(rows) > 1 and table.size > _CACHED:
        return sum_over_rows(jnp.outer, in_memory(rows.T), table)
    return jnp.stack([xla.product(row, table) for row in rows])


def times_transposed(rows: Array, table: Array) -> Array:
    """`rows @ table.T`, for a few rows. A sum of under four vectors' length would not vectorise."""
    length = table.shape[1]
    if xla.tuning() and len(rows) <= 2 and length % LANES == 0:
        return lax.map(functools.partial(xla.product, table), rows)
    if xla.tuning() and LANES // 2 < length < 4 * LANES and len(table) >= LANES // 2:
        return sum_over_rows(jnp.outer, in_memory(rows).T, in_memory(table.T))
    return jnp.sum(rows[:, None] * table[None], axis=2)


def decay(t: Array) -> Array:
    """`exp(-t)` for `t >= 0`, in half the instructions. Its error is like that of rounding t."""
    if not xla.tuning() or t.dtype != jnp.float32:
        return jnp.exp(-t)
    halvings = t * math.log2(math.e)
    halvings = jnp.where(halvings > _BIAS, _BIAS, halvings)
    whole = lax.round(halvings, lax.RoundingMethod.TO_NEAREST_EVEN)
    rest = jnp.asarray(_POWER_OF_TWO[0], t.dtype)
    for coefficient in _POWER_OF_TWO[1:]:
        rest = rest * (whole - halvings) + coefficient
    # The low bits of this number are the exponent's field of `2^-whole`, which ends at zero.
    field = lax.bitcast_convert_type(2**_FRACTION + _BIAS - whole, jnp.int32)
    return rest * lax.bitcast_convert_type(field * 2**_FRACTION, jnp.float32)


def solve(matrix: Array, sides: Array) -> Array:
    """`matrix^-1 sides`, if the matrix is positive definite. LAPACK cannot lie in a kernel."""
    if not xla.tuning():
        return jnp.linalg.solve(matrix, sides)

    def eliminate(pivot: Array, table: Array) -> Array:
        row = in_memory(pick(table, pivot) / pick(table, pivot, pivot))
        column = in_memory(pick(table, slice(None), pivot))
        return put(table - column[:, None] * row[None], row, pivot)

    return xla.fori(0, len(matrix), eliminate, jnp.hstack([matrix, sides]))[:, len(matrix) :]
