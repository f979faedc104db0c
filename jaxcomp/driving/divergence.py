"""Following a tile's runs from checkpoint to checkpoint, to see which have diverged."""

from types import ModuleType
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxcomp.core import compiling
from jaxcomp.rules.base import Rule
from jaxcomp.state import State

#: A run has diverged once a unit is this many times further out than the data or the start.
LIMIT = 10.0
#: The same, for a rule that does not say where its weights belong.
RUNAWAY = 1e6


class DivergenceWarning(RuntimeWarning):
    """A run's weights have left the data far behind.

    The usual cause is a rate that is too high. The run is still returned, and its `diverged` is
    true.

    Examples:
        >>> import warnings
        >>> with warnings.catch_warnings(action="ignore", category=jc.DivergenceWarning):
        ...     run = jc.train(jc.Hebb(learning_rate=0.01), X, steps=200)
        >>> run.diverged
        True
    """


class Bounds(NamedTuple):
    """Where a run's weights belong, unless they start further out.

    Attributes:
        center, radius: A ball that holds sound weights.
        limit: How many times further out a unit may go.
    """

    center: Any
    radius: Any
    limit: Any

    @classmethod
    def of(cls, rule: Rule, low: np.ndarray, high: np.ndarray) -> Bounds:
        """The bounds of a run on data with these `[features]` ranges."""
        if (region := rule.region(low, high)) is None:
            # Such weights might scale with the rows, with their inverse, or with neither.
            size = float(np.linalg.norm(np.maximum(np.abs(low), np.abs(high)))) or 1.0
            return cls(np.zeros_like(low), max(size, 1 / size), RUNAWAY)
        center, radius = region
        rounding = 100 * np.finfo(jnp.result_type(float)).eps * np.linalg.norm(center)
        return cls(center, max(radius, rounding), LIMIT)


class Health(NamedTuple):
    """A tile's runs at a checkpoint. Every array has a leading axis of runs.

    Attributes:
        states: Each run's state or, if it has overflowed, its state at the last checkpoint before.
        drift: The root mean square distance of the units from where they started.
    """

    states: State
    drift: Any
    diverged: Any
    overflowed: Any


@compiling.numpy_on_cpu
def examine(xp: ModuleType, bounds: Bounds, start: Any, earlier: Health, states: State) -> Health:
    """The health of runs that have come from the weights `start`. Once diverged, a run stays so."""

    def squares(offsets: Any) -> Any:
        return (
            (offsets * offsets).sum(axis=2)
            if xp is jnp
            else np.einsum("ruf,ruf->ru", offsets, offsets)
        )

    def reach(weights: Any) -> Any:
        return xp.sqrt(squares(weights - bounds.center[:, None]).max(axis=1))

    def keep(old: Any, new: Any) -> Any:
        where = jnp.where if compiling.is_key(new) else xp.where
        return where(lost.reshape(-1, *[1] * (new.ndim - 1)), old, new)

    furthest = reach(states.weights)
    within = furthest <= bounds.limit * xp.maximum(reach(start), bounds.radius)
    drift = xp.sqrt(squares(states.weights - start).mean(axis=1))
    lost = earlier.overflowed | ~xp.isfinite(furthest)
    return Health(
        jax.tree.map(keep, earlier.states, states), drift, earlier.diverged | ~within, lost
    )
