"""The two nearest units to each of many rows, a block of rows at a time."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import DTypeLike

from jaxcomp.core import devices, xla
from jaxcomp.core.distances import Leaders, best_two, by_feature, measure

_TABLE_CELLS = 2**16
_FEW_FEATURES = 8
_MOST_UNROLLED, _PASS_CELLS = 64, 160


class Winners(NamedTuple):
    """The winner and the runner-up of each row.

    Attributes:
        units: `[2, rows]`, their indices.
        distances: `[2, rows]`, their distances as a rule sees them: squared, if Euclidean.
    """

    units: Array
    distances: Array


def rounding(features: int, dtype: DTypeLike) -> float:
    """A bound on the error of a sum of products, as a share of the two vectors' lengths."""
    return (4 + 2 * features**0.5) * float(jnp.finfo(dtype).eps)


def by_distances(distances: Callable[[Array], Array], X: Array, units: int) -> Winners:
    """Search with any function from a row to its `[units]` distances."""
    return _in_blocks(lambda rows: _best_two(jax.vmap(distances, out_axes=1)(rows)), X, units)


def euclidean(X: Array, weights: Array) -> Winners:
    """Search by squared Euclidean distance. The winners are those that direct differences give.

    A matrix product ranks the units, and any block in which its rounding could have changed a
    winner is done again directly.
    """
    units, features = weights.shape

    if not devices.on_cpu() and features <= _MOST_UNROLLED:
        return _in_passes(X, weights)

    def direct_table(rows: Array) -> Array:
        if features <= _FEW_FEATURES:
            return by_feature(rows.T[:, None, :], weights.T[:, :, None])
        return jax.vmap(lambda x: measure("euclidean", x, weights, gaps=False))(rows).T

    if features <= _FEW_FEATURES or not devices.on_cpu():
        return _in_blocks(lambda rows: _best_two(direct_table(rows)), X, units)

    center = weights.mean(axis=0, keepdims=True)
    centered = weights - center
    offsets = jnp.sum(centered * (weights + center), axis=1, keepdims=True)
    reach = jnp.linalg.norm(centered, axis=1).max()
    loss = rounding(features, X.dtype) * reach

    def block(rows: Array) -> Winners:
        # |x - w|^2, less a term that is the same for all units.
        products = xla.product(-2 * centered, rows.T)

        def rank(products: Array) -> Winners:
            def directly(pair: Array) -> Array:
                return jnp.sum((rows[None] - weights[pair]) ** 2, axis=-1)

            ranked = _best_two(offsets + products)
            found = Winners(ranked.units, directly(ranked.units))
            error = loss * (jnp.linalg.norm(rows, axis=1) + jnp.linalg.norm(center) + reach)
            gap = ranked.distances[1] - ranked.distances[0]
            sure = (gap > error) & (found.distances[1] > 256 * error)
            return lax.cond(sure.all(), lambda: found, lambda: _best_two(direct_table(rows)))

        return xla.one_kernel(rank, products)

    return _in_blocks(block, X, units, inline=False)


def _in_passes(X: Array, weights: Array) -> Winners:
    """For an accelerator: each thread keeps one row's leaders, and no table is stored."""
    (units, features), columns = weights.shape, X.T
    # A pass visits a few units. With only one pass, XLA would repeat it for each result.
    size = min(-(-units // 3), 16, _PASS_CELLS // features)
    passes = jnp.pad(weights, ((0, -units % size), (0, 0)), constant_values=jnp.inf)

    def visit(leaders: Leaders, some: tuple[Array, Array]) -> tuple[Leaders, None]:
        for unit, w in zip(*some, strict=True):
            leaders = leaders.after(unit, by_feature(columns, w))
        return leaders, None

    numbered = jnp.arange(len(passes)).reshape(-1, size), passes.reshape(-1, size, features)
    return Winners(*lax.scan(visit, Leaders.none(columns[0]), numbered)[0].stacked(units))


def _best_two(table: Array) -> Winners:
    return Winners(*best_two(table))


def _in_blocks(
    search: Callable[[Array], Winners], X: Array, units: int, inline: bool = True
) -> Winners:
    rows = len(X)
    size = 256 if 256 * units <= _TABLE_CELLS else 64
    size = min(rows, size if devices.on_cpu() else 16 * size)

    def fill(index: Array, found: Winners) -> Winners:
        begin = jnp.minimum(index * size, rows - size)
        block = lax.dynamic_slice_in_dim(X, begin, size)
        part = xla.one_kernel(search, block) if inline else search(block)
        return jax.tree.map(
            lambda whole, part: lax.dynamic_update_slice_in_dim(whole, part, begin, 1), found, part
        )

    empty = Winners(jnp.zeros((2, rows), jnp.int32), jnp.zeros((2, rows), X.dtype))
    return lax.fori_loop(0, -(-rows // size), fill, empty)
