"""How far a sample is from each unit, and which units are nearest."""

from collections.abc import Callable

import jax.numpy as jnp
from jax import Array, lax
from jax.custom_batching import custom_vmap

DISTANCES = ("euclidean", "cosine", "dot")


def difference(x: Array, weights: Array, gaps: bool) -> Array:
    """`x - weights`. With `gaps`, it is 0 wherever x is missing."""
    return jnp.where(jnp.isnan(x), 0, x - weights) if gaps else x - weights


def directions(vectors: Array) -> Array:
    """`[..., features]` scaled to length 1. A zero vector stays zero."""
    length = jnp.linalg.norm(vectors, axis=-1, keepdims=True)
    return vectors / jnp.where(length > 0, length, 1)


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


def by_feature(x: Array, weights: Array, gaps: bool = False) -> Array:
    """`|x - w|^2` for a few features that lie along the first axis. The other axes broadcast."""
    squares = [difference(*pair, gaps) ** 2 for pair in zip(x, weights, strict=True)]
    while len(squares) > 1:  # Pairs, since one long chain of additions would wait on itself.
        squares = [sum(squares[i + 1 : i + 2], squares[i]) for i in range(0, len(squares), 2)]
    return squares[0]


def nearest(distances: Array) -> Array:
    """The index of the least of `[units]` distances. A tie goes to the lowest; NaN never wins."""
    return _nearest(lax.stop_gradient(distances))


def two_nearest(distances: Array) -> Array:
    """`[2]`, the indices of the least and the next least of `[units]` distances."""
    return _two_nearest(lax.stop_gradient(distances))


def _keys(distances: Array) -> Array:
    """Integers in the order of the distances: their minimum vectorises, and a float's does not."""
    integer = jnp.iinfo(f"int{8 * distances.dtype.itemsize}")
    bits = lax.bitcast_convert_type(distances, integer.dtype)
    return jnp.where(
        jnp.isnan(distances), integer.max, jnp.where(bits < 0, bits ^ integer.max, bits)
    )


def _first_least(keys: Array) -> Array:
    units = lax.broadcasted_iota(jnp.int32, keys.shape, 0)
    return jnp.where(keys == keys.min(axis=0, keepdims=True), units, len(keys) - 1).min(axis=0)


def _batch_last(search: Callable[[Array], Array]) -> Callable[[Array], Array]:
    """Under `vmap`, keep the batch on the last axis, so that it fills the vector lanes."""
    batched = custom_vmap(search)
    batched.def_vmap(lambda size, is_batched, distances: (search(distances.T).T, True))
    return batched


@_batch_last
def _nearest(distances: Array) -> Array:
    return _first_least(_keys(distances))


@_batch_last
def _two_nearest(distances: Array) -> Array:
    keys = _keys(distances)
    first = _first_least(keys)
    taken = lax.broadcasted_iota(jnp.int32, keys.shape, 0) == first[None]
    return jnp.stack([first, _first_least(jnp.where(taken, jnp.iinfo(keys.dtype).max, keys))])
