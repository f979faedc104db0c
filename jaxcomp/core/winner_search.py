"""The nearest unit, or the two nearest, to each of many rows, a block of rows at a time."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import DTypeLike

from jaxcomp.core import devices, xla
from jaxcomp.core.distances import Leaders, best_two, by_feature, least_few, measure

_TABLE_CELLS = 2**20
_FEW_FEATURES, _FEW_WEIGHTS = 5, 256
#: The products of so many units no longer stay in the cache, so groups pay for more features.
_MANY_UNITS, _FEW_IF_MANY = 2000, 8
_MOST_UNROLLED, _PASS_CELLS = 64, 160
#: With more units than this, a sum of their marks could overflow.
_MOST_MARKED = 2**15
#: A row's minimum is written out in at most so many terms. AVX2's vectors hold eight numbers.
_MOST_STRETCHES, _SHORT_VECTOR = 32, 8

_Change = Callable[[Array], Array]


class Winners(NamedTuple):
    """The winner of each row and, if two were asked for, the runner-up.

    Attributes:
        units: `[count, rows]`, their indices.
        distances: `[count, rows]`, their distances as a rule sees them: squared, if Euclidean.
    """

    units: Array
    distances: Array


def rounding(features: int, dtype: DTypeLike) -> float:
    """A bound on the error of a sum of products, as a share of the two vectors' lengths."""
    return (4 + 2 * features**0.5) * float(jnp.finfo(dtype).eps)


def by_distances(distances: Callable[[Array], Array], X: Array, units: int, count: int) -> Winners:
    """Search with any function from a row to its `[units]` distances."""

    def search(rows: Array) -> Winners:
        table = jax.vmap(distances, out_axes=1)(rows)
        return Winners(*(pair[:count] for pair in best_two(table)))

    like = Winners(jnp.zeros(count, jnp.int32), jnp.zeros(count, X.dtype))
    return _in_blocks(functools.partial(xla.one_kernel, search), X, units, like)


def euclidean(X: Array, weights: Array, count: int) -> Winners:
    """Search by squared Euclidean distance. The winners are those that direct differences give."""
    units, features = weights.shape
    if not devices.on_cpu() and features > _MOST_UNROLLED:
        return by_distances(lambda x: measure("euclidean", x, weights, False), X, units, count)
    if not devices.on_cpu():
        return Winners(*(pair[:count] for pair in _in_passes(X, weights)))
    method = _by_products
    if features <= _FEW_FEATURES or (features <= _FEW_IF_MANY and units >= _MANY_UNITS):
        rough = count == 1 and features > 2 and units >= _MANY_UNITS // 2
        method = _by_rough_groups if rough else _by_groups
    if features <= _FEW_IF_MANY and weights.size <= _FEW_WEIGHTS:
        method = _directly
    search = method(lax.stop_gradient(weights), min(count, units))
    found = _in_blocks(search, lax.stop_gradient(X), units, jnp.zeros(min(count, units), jnp.int32))
    found = jnp.broadcast_to(found, (count, len(X)))  # A lone unit is its own runner-up.
    return Winners(found, jnp.sum((X[None] - xla.pick(weights, found)) ** 2, axis=-1))


def _directly(weights: Array, count: int) -> Callable[[Array], Array]:
    """For a small model: every distance, with a row in each vector lane."""

    def search(rows: Array) -> Array:
        columns = xla.in_memory(rows.T)
        table = by_feature(columns[:, None], weights.T[:, :, None])
        return best_two(xla.in_memory(table))[0][:count]

    return functools.partial(xla.one_kernel, search)


def _by_groups(weights: Array, count: int) -> Callable[[Array], Array]:
    """For few features: find the groups of units that hold the winners, then look inside them."""
    size = 4 if len(weights) < 512 else 8
    table = _grouped(jnp.where(jnp.isnan(weights), jnp.inf, weights), size, jnp.inf)

    def search(rows: Array) -> Array:
        columns = xla.in_memory(rows.T)
        members = table.transpose(1, 2, 0)[..., None]
        least = xla.in_pairs(_lesser, [by_feature(columns[:, None], w) for w in members])
        best = best_two(xla.in_memory(least))[0][:count]
        best = jnp.stack([best.min(axis=0), best.max(axis=0)][:count])  # So that ties go lowest.
        members = (
            xla.pick(table, best).transpose(3, 0, 2, 1).reshape(len(columns), count * size, -1)
        )
        place = best_two(xla.in_memory(by_feature(columns[:, None], members)))[0][:count]
        return jnp.where(place < size, best[:1], best[-1:]) * size + place % size

    return functools.partial(xla.one_kernel, search)


def _by_rough_groups(weights: Array, count: int) -> Callable[[Array], Array]:
    """`_by_groups` for the winner alone, by `|w|^2 - 2 x.w`. A row in doubt is done again."""
    center, size = _midst(weights), 16
    centered, table = weights - center, _grouped(weights, size, jnp.inf).transpose(2, 0, 1)
    slopes = _grouped(-2 * centered, size, 0).transpose(1, 2, 0)[..., None]
    offsets = _grouped(jnp.sum(centered**2, axis=1), size, jnp.inf).T[..., None]

    def search(rows: Array) -> Array:
        x = xla.in_memory((rows - center).T)
        rough = [
            sum((f[None] * slope for f, slope in zip(x, unit, strict=True)), offset)
            for unit, offset in zip(slopes, offsets, strict=True)
        ]
        best, (least, rival) = best_two(xla.in_memory(xla.in_pairs(_lesser, rough)))
        # A unit that could win lies about as near the row as the leader, which bounds its length.
        own = by_feature(x, 0 * x)
        lengths = 2.5 * jnp.sqrt(own) + 1.5 * jnp.sqrt(jnp.abs(least + own))
        sure = rival - least > 2 * rounding(len(x), x.dtype) * lengths**2

        def look_inside(row: Array, found: Array) -> Array:
            members = [xla.pick(table, f, xla.pick(best, 0, row)) for f in range(len(x))]
            return xla.put(found, by_feature(xla.pick(rows, row), members), row)

        inside = xla.fori(0, len(rows), look_inside, jnp.zeros((len(rows), size), x.dtype))
        found = best[:1] * size + best_two(xla.in_memory(inside.T))[0][:1]
        return _redone(rows, weights, found, sure)

    return functools.partial(xla.one_kernel, search)


def _grouped(values: Array, size: int, filler: float) -> Array:
    """`[units, ...]` values as `[groups, size, ...]`."""
    spare = [(0, -len(values) % size)] + [(0, 0)] * (values.ndim - 1)
    return jnp.pad(values, spare, constant_values=filler).reshape(-1, size, *values.shape[1:])


def _redone(rows: Array, weights: Array, found: Array, sure: Array) -> Array:
    """The `[count, rows]` units, found again by direct differences unless a row is `sure`."""

    def redo(row: Array, found: Array) -> Array:
        distances = measure("euclidean", xla.pick(rows, row), weights, False)
        nearest = least_few(xla.in_memory(distances, never=row < 0), len(found))
        return xla.put(found, nearest, row, 1)

    return xla.where_true(~sure, redo, found)


def _lesser(a: Array, b: Array) -> Array:
    """One instruction, where `jnp.minimum` takes three to look after NaN."""
    return jnp.where(a < b, a, b)


def _by_products(weights: Array, count: int) -> Callable[[Array], Array]:
    """A matrix product ranks the units. Any row that its rounding leaves in doubt is done again."""
    units, features = weights.shape
    center = _midst(weights)
    centered, spare = weights - center, (0, xla.staggered(units + -units % _SHORT_VECTOR) - units)
    across = jnp.pad(-2 * centered.T, ((0, 0), spare))
    offsets = jnp.sum(centered * (weights + center), axis=1)
    offsets = jnp.pad(offsets, spare, constant_values=jnp.inf)[None]
    reach, away = jnp.linalg.norm(centered, axis=1).max(), jnp.linalg.norm(center)
    loss = rounding(features, weights.dtype)

    def rank(rows: Array, products: Array) -> Array:
        stored = functools.partial(xla.in_memory, never=reach < 0)
        length = stored(jnp.sqrt(jnp.sum((rows - center) ** 2, axis=1)))

        def error(rival: Array) -> Array:
            """For units that lie up to this far from the center."""
            return loss * rival * (length + 2 * away + rival)

        def limit(least: Array) -> Array:
            """Only units that lie about as near as the leader can take its place."""
            distance = jnp.sqrt(jnp.abs(least + length**2) + 2 * error(reach))
            return least + error(jnp.minimum(reach, 1.2 * (length + distance + 4 * loss * away)))

        found, sure = _clear_leaders(products, offsets, limit, count, stored)
        in_range = jnp.isfinite(4 / loss * error(reach))  # A NaN in the table could hide a unit.
        return _redone(rows, weights, found, sure & in_range)

    return lambda rows: xla.one_kernel(rank, rows, xla.product(rows, across))


def _midst(weights: Array) -> Array:
    """`[1, features]`, a mean in which far units count for little."""
    squares = jnp.sum((weights - weights.mean(axis=0, keepdims=True)) ** 2, axis=1, keepdims=True)
    shares = jnp.nan_to_num(1 / (0.01 + squares / squares.mean()), nan=1.0)
    return jnp.sum(shares * weights, axis=0, keepdims=True) / shares.sum()


def _clear_leaders(
    products: Array, offsets: Array, limit: _Change, count: int, stored: _Change
) -> tuple[Array, Array]:
    """The `[count, rows]` least columns of `products + offsets`, and the rows with no near tie.

    Each column up to `limit(least)` adds `width + its index` to a sum, which so names a lone one.
    """
    rows, width = products.shape
    marks = stored(width + jnp.arange(width, dtype=jnp.uint32))
    found: list[Array] = []
    sure, passed = jnp.ones(rows, bool), None

    def left(columns: slice) -> Array:
        values = products[:, columns] + offsets[:, columns]
        return values if passed is None else jnp.where(values <= passed, jnp.inf, values)

    for _ in range(count):
        upto = stored(limit(_least(left, width, stored)))[:, None]
        near = left(slice(None)) <= upto
        index = stored(jnp.where(near, marks[None], 0).sum(axis=1, dtype=marks.dtype)) - width
        sure &= index < width
        if width > _MOST_MARKED:
            sure &= near.sum(axis=1) == 1
        found, passed = [*found, index.astype(jnp.int32)], upto
    return jnp.stack(found), sure


def _least(read: Callable[[slice], Array], width: int, stored: _Change) -> Array:
    """`[rows]`, the least of each row of a table, whose columns `read` gives.

    A CPU would not vectorise `min`, so stretches of the rows are laid over each other.
    """
    size = 1 if width <= xla.LANES else xla.LANES * -(-width // (xla.LANES * _MOST_STRETCHES))
    begins = [min(begin, width - size) for begin in range(0, width, size)]
    least = stored(xla.in_pairs(_lesser, [read(slice(at, at + size)) for at in begins]))
    return least[:, 0] if size == 1 else _least(lambda columns: least[:, columns], size, stored)


def _in_passes(X: Array, weights: Array) -> tuple[Array, Array]:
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
    return lax.scan(visit, Leaders.none(columns[0]), numbered)[0].stacked(units)


def _in_blocks(search: Callable[[Array], Any], X: Array, units: int, like: Any) -> Any:
    """`search` on any number of rows. Its results are `like` these, with a last axis of rows."""
    rows = len(X)
    size = 256 if 256 * units <= _TABLE_CELLS or X.shape[1] > _MOST_UNROLLED else 64
    size = size if devices.on_cpu() else 16 * size
    if rows <= size:
        return search(X)

    def fill(index: Array, found: Any) -> Any:
        begin = jnp.minimum(index * size, rows - size)
        part = search(lax.dynamic_slice_in_dim(X, begin, size))
        return jax.tree.map(
            lambda whole, part: lax.dynamic_update_slice_in_dim(whole, part, begin, 1), found, part
        )

    empty = jax.tree.map(lambda part: jnp.zeros((len(part), rows), part.dtype), like)
    return lax.fori_loop(0, -(-rows // size), fill, empty)
