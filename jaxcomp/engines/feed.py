"""What an engine is given: the samples and settings of a tile of runs, for a chunk of steps."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from jaxcomp.state import State


class Feed(NamedTuple):
    """A chunk's inputs. An engine makes the steps `begin <= t < end` of it.

    Attributes:
        X: `[rows, features]`.
        y: `[rows]` label codes, or None.
        order: `[steps, runs]` row numbers, or `[steps, 1]` if the runs share their samples.
        settings: For each of the rule's settings, `[steps, runs]` values, or `[runs]` if constant.
        centre: `[features]`, a point in the midst of the data.
        run: The one run that `rows` and `values` speak for, or None for all of them.
    """

    X: Array
    y: Any
    order: Array
    settings: dict[str, Array]
    centre: Array
    begin: Any = 0
    end: Any = 0
    run: Any = None

    @property
    def shared(self) -> bool:
        """Whether one sample serves all the runs in question."""
        return self.run is not None or self.order.shape[1] == 1

    def rows(self, t: Array) -> Array:
        """The row shown at step t: one number if `shared`, else `[runs]`."""
        return pick(self.order, t, 0) if self.order.shape[1] == 1 else self._of_run(self.order, t)

    def sample(self, t: Array) -> tuple[Array, Any]:
        """The sample and label at step t, with a leading axis of runs unless `shared`."""
        rows = self.rows(t)
        return pick(self.X, rows), None if self.y is None else pick(self.y, rows)

    def values(self, t: Array) -> dict[str, Array]:
        """Each setting at step t."""
        return {
            name: self._of_run(table, t) if table.ndim == 2 else self._of_run(table)
            for name, table in self.settings.items()
        }

    def _of_run(self, table: Array, *step: Array) -> Array:
        return pick(table, *step) if self.run is None else pick(table, *step, self.run)


def pick(table: Array, *indices: Any) -> Array:
    """`table[indices]`, clamped, with no test for negative indices."""
    return table.at[indices].get(mode="clip", wrap_negative_indices=False)


def each_run(advance: Callable[[State, Feed], State], states: State, feed: Feed) -> State:
    """Advance the runs of a tile one after another."""
    runs = jnp.arange(len(states.weights))
    return lax.map(lambda one: advance(one[0], feed._replace(run=one[1])), (states, runs))


def unread_weights(state: State, shape: tuple[int, ...], step: Array, memory: Any) -> State:
    """The state that `gains` sees in a fast engine, which holds the weights in its own form."""
    return state.replace(weights=jnp.zeros(shape, state.weights.dtype), step=step, memory=memory)
