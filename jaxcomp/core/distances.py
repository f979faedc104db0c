"""How far a sample is from each unit, and which units are nearest."""

import functools
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.custom_batching import custom_vmap

from jaxcomp.core import devices, xla

DISTANCES = ("euclidean", "cosine", "dot")


def difference(x: Array, weights: Array, gaps: bool) -> Array:
    """`x - weights`. With `gaps`, it is 0 wherever x is missing."""
    return jnp.where(jnp.isnan(x), 0, x - weights) if gaps else x - weights


def directions(vectors: Array) -> Array:
    """`[..., features]` scaled to length 1. A zero vector stays zero."""
    squares = jnp.sum(vectors**2, axis=-1, keepdims=True)
    return vectors / jnp.sqrt(jnp.where(squares > 0, squares, 1))  # A root at 0 has no gradient.


def inverse_lengths(squares: Array) -> Array:
    """What `directions` multiplies vectors by, given their squared lengths."""
    return lax.rsqrt(jnp.where(squares > 0, squares, 1))


def measure(distance: str, x: Array, weights: Array, gaps: bool) -> Array:
    """`[units]`, least for the winner, from `[features]` and `[units, features]`.

    It is `|x - w|^2` for "euclidean", the same between the two directions for "cosine" (which is
    `2 - 2 cos`), and `-w.x` for "dot".
    """
    if distance == "euclidean":
        return jnp.sum(difference(x[None], weights, gaps) ** 2, axis=-1)
    x = x[None]
    if gaps:
        x, weights = jnp.nan_to_num(x), jnp.where(jnp.isnan(x), 0, weights)
    if distance == "dot":
        return 0 - jnp.sum(weights * x, axis=-1)
    return jnp.sum((directions(x) - directions(weights)) ** 2, axis=-1)


def by_feature(x: Iterable[Array], weights: Iterable[Array], gaps: bool = False) -> Array:
    """`|x - w|^2` for a few features that lie along the first axis. The other axes broadcast."""
    terms = [difference(*pair, gaps) ** 2 for pair in zip(x, weights, strict=True)]
    return xla.added(terms)


def squares(x: Array, weight: Callable[[Any], Any], gaps: bool = False) -> Array:
    """`by_feature` for any number of features, given a function from a feature to its weights."""
    return xla.total(len(x), lambda f: difference(xla.pick(x, f), weight(f), gaps) ** 2)


def nearest(distances: Array) -> Array:
    """The winner: the index of the least distance. A tie goes to the lowest; NaN never wins.

    Args:
        distances: `[units]`, from one sample to each unit. For a table of them, use `jax.vmap`.

    Examples:
        >>> print(jc.nearest(jnp.array([4.0, 1.0, 2.0])))
        1
    """
    return _nearest(_one_sample("nearest", distances))[0]


def two_nearest(distances: Array) -> Array:
    """`[2]`, the indices of the least and the next least distance: the winner and the runner-up.

    Args:
        distances: `[units]`, from one sample to each unit. For a table of them, use `jax.vmap`.

    Examples:
        >>> jc.two_nearest(jnp.array([4.0, 1.0, 2.0])).tolist()
        [1, 2]
    """
    return _two_nearest(_one_sample("two_nearest", distances))


def _one_sample(name: str, distances: Array) -> Array:
    """`[units]` distances, through which no gradient flows."""
    if jnp.ndim(distances) != 1:
        raise ValueError(
            f"{name} takes one sample's [units] distances, not shape {jnp.shape(distances)}; "
            f"for a [rows, units] table, use jax.vmap(jc.{name})"
        )
    return lax.stop_gradient(distances)


def best_two(table: Array) -> tuple[Array, Array]:
    """For each column of a `[units, n]` table: the `[2, n]` nearest units and their distances."""
    if not xla.tuning():
        units = least_few(table, 2)
        return units, jnp.take_along_axis(table, units, axis=0)

    # On a CPU, one pass down the table keeps the columns in the vector lanes.
    def visit(unit: Array, leaders: Leaders) -> Leaders:
        return leaders.after(unit, xla.pick(table, unit))

    best = lax.fori_loop(0, len(table), visit, Leaders.none(table[0]), unroll=4)
    return best.stacked(len(table))


class Leaders(NamedTuple):
    """The two nearest units so far, and their distances, in a search that visits units in order."""

    first: Array
    second: Array
    least: Array
    next_least: Array

    @classmethod
    def none(cls, like: Array) -> Self:
        """The leaders before any visit, for distances of this shape and type."""
        nobody, far = jnp.zeros(like.shape, jnp.int32), jnp.full_like(like, jnp.inf)
        return cls(nobody, nobody, far, far)

    def runner_up(self, units: int) -> Array:
        """`second`, which is the lowest other unit if no other was at a finite distance."""
        return jnp.where(self.second == self.first, min(1, units - 1), self.second)

    def stacked(self, units: int) -> tuple[Array, Array]:
        """The `[2, ...]` units and their distances, once all the units have been visited."""
        return jnp.stack([self.first, self.runner_up(units)]), jnp.stack(self[2:])

    def after(self, unit: Array | int, d: Array) -> Self:
        """The leaders once `unit` is found at distance d."""
        wins, places, unit = d < self.least, d < self.next_least, jnp.asarray(unit, jnp.int32)
        return type(self)(
            jnp.where(wins, unit, self.first),
            jnp.where(wins, self.first, jnp.where(places, unit, self.second)),
            jnp.where(wins, d, self.least),
            jnp.where(wins, self.least, jnp.where(places, d, self.next_least)),
        )


def sort_keys(distances: Array) -> Array:
    """Integers that sort as the distances do, with NaN last. Their minimum is quicker to find."""
    integer = jnp.iinfo(f"int{8 * distances.dtype.itemsize}")
    bits = lax.bitcast_convert_type(distances, integer.dtype)
    return jnp.where(
        jnp.isnan(distances), integer.max, jnp.where(bits < 0, bits ^ integer.max, bits)
    )


def least_and_most(sizes: Array) -> tuple[Array, Array]:
    """The extremes of numbers that are not negative. As integers they reduce more quickly."""
    bits = lax.bitcast_convert_type(sizes, jnp.dtype(f"int{8 * sizes.dtype.itemsize}")).ravel()
    least, most = (lax.bitcast_convert_type(end, sizes.dtype) for end in (bits.min(), bits.max()))
    return least, most


def least_few(distances: Array, count: int) -> Array:
    """`[count, ...]`, the indices of the least values along the first axis."""
    keys = sort_keys(distances)
    units, found = lax.broadcasted_iota(jnp.int32, keys.shape, 0), []
    for _ in range(count):
        if devices.on_cpu():  # Two minima vectorise, and argmin does not.
            least = keys == keys.min(axis=0, keepdims=True)
            found.append(jnp.where(least, units, len(keys) - 1).min(axis=0))
        else:  # A GPU could work the keys out twice, round them differently, and match none.
            found.append(lax.argmin(keys, 0, jnp.int32))
        keys = jnp.where(units == found[-1][None], jnp.iinfo(keys.dtype).max, keys)
    return jnp.stack(found)


#: The name by which an engine that rewrites a rule knows the search in its trace.
SEARCH = "_nearest_units"


@functools.partial(jax.jit, static_argnums=1)
def _nearest_units(distances: Array, count: int) -> Array:
    return least_few(distances, count)


def _search(count: int) -> Callable[[Array], Array]:
    """The search for the `count` nearest units, which under `vmap` puts the batch last."""

    @custom_vmap
    def search(distances: Array) -> Array:
        return _nearest_units(distances, count)

    search.def_vmap(lambda size, batched, distances: (best_two(distances.T)[0][:count].T, True))
    return search


_nearest, _two_nearest = _search(1), _search(2)
