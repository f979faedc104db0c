"""Following a tile's runs from checkpoint to checkpoint, to see which have diverged."""

from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxcomp.rules.base import Rule
from jaxcomp.state import State

#: A run has diverged once a unit is this many times further out than the data or the start.
LIMIT = 10.0
#: The same, for a rule that does not say where its weights belong.
RUNAWAY = 1e6


class DivergenceWarning(RuntimeWarning):
    """A run's weights have left the data far behind."""


class Bounds(NamedTuple):
    """Where a tile's weights belong.

    Attributes:
        start: `[runs, units, features]`, the first weights.
        center, radius: A ball that holds sound weights, unless the start lies outside it.
        limit: How many times further out a unit may go.
    """

    start: Array
    center: np.ndarray
    radius: float
    limit: float

    @classmethod
    def of(cls, rule: Rule, low: np.ndarray, high: np.ndarray, start: Array) -> Self:
        """The bounds of runs on data with these `[features]` ranges."""
        if (region := rule.region(low, high)) is None:
            # Such weights might scale with the rows, with their inverse, or with neither.
            size = float(np.linalg.norm(np.maximum(np.abs(low), np.abs(high)))) or 1.0
            return cls(start, np.zeros(len(low), start.dtype), max(size, 1 / size), RUNAWAY)
        center, radius = region
        rounding = 100 * np.finfo(start.dtype).eps * np.linalg.norm(center)
        return cls(start, center.astype(start.dtype), float(max(radius, rounding)), LIMIT)

    def reach(self, weights: Array) -> Array:
        """`[runs]`, how far the furthest unit lies from the center."""
        return jnp.sqrt(jnp.sum((weights - self.center[None, None]) ** 2, axis=2).max(axis=1))


class Health(NamedTuple):
    """A tile's runs at a checkpoint. Every array has a leading axis of runs.

    Attributes:
        states: Each run's state or, if it has overflowed, its state at the last checkpoint before.
        drift: The root mean square distance of the units from where they started.
    """

    states: State
    drift: Array
    diverged: Array
    overflowed: Array


def examine(bounds: Bounds, earlier: Health, states: State) -> Health:
    """The health of runs that have reached `states`. Once diverged, a run stays so."""
    reach = bounds.reach(states.weights)
    within = reach <= bounds.limit * jnp.maximum(bounds.reach(bounds.start), bounds.radius)
    drift = jnp.sqrt(jnp.sum((states.weights - bounds.start) ** 2, axis=2).mean(axis=1))
    lost = earlier.overflowed | ~jnp.isfinite(reach)

    def keep(old: Array, new: Array) -> Array:
        return jnp.where(lost.reshape(-1, *[1] * (new.ndim - 1)), old, new)

    return Health(
        jax.tree.map(keep, earlier.states, states), drift, earlier.diverged | ~within, lost
    )
