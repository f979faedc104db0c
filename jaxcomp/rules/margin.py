"""What GLVQ, GMLVQ and RSLVQ share: the two units that set a margin, and its scale."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxcomp.core.distances import nearest


class Rivals(NamedTuple):
    """J, the nearest unit of a sample's class, and I, the nearest of any other class.

    Attributes:
        units: `[2]`, J and I.
        distances: `[2]`, their squared distances. Both are 0 if either unit does not exist.
    """

    units: Array
    distances: Array


def rivals(distances: Array, labels: Array, label: Any) -> Rivals:
    """J and I, given the `[units]` distances and labels, and the sample's label."""
    right = labels == label
    pair = jnp.stack([nearest(jnp.where(side, distances, jnp.inf)) for side in (right, ~right)])
    exist = right[pair[0]] & ~right[pair[1]]
    return Rivals(pair, jnp.where(exist, distances[pair], 0))


def ratio(numerator: Array, denominator: Array) -> Array:
    """The quotient, or 0 where the denominator is 0."""
    return jnp.where(denominator > 0, numerator / jnp.where(denominator > 0, denominator, 1), 0)


def blend(mean: Array, value: Array, share: Array) -> Array:
    """A running geometric mean, after a `value` that has this `share` in it. Zeros are left out.

    One far outlier would swamp an arithmetic mean of squared distances.
    """
    factor = jnp.clip(ratio(value, mean), 1e-6, 1e6) ** share.astype(mean.dtype)
    return jnp.where((mean > 0) & (value > 0), mean * factor, jnp.maximum(mean, value))
