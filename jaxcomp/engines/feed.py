"""What an engine is given: the samples and settings of a tile of runs, for a chunk of steps."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxcomp import xla
from jaxcomp.rules.prototype import GainRule, Gains
from jaxcomp.state import State
from jaxcomp.xla import pick

#: The name under which `Feed.columns` speaks of the order of samples.
ORDER = "order of samples"


class Feed(NamedTuple):
    """A chunk's inputs. An engine makes the steps `begin <= t < end` of it.

    Attributes:
        X: `[rows, features]`.
        y: `[rows]` label codes, or None.
        order: `[steps, columns]` row numbers.
        settings: For each setting, `[steps, columns]` values, or `[runs]` if it is constant.
        centre: `[features]`, a point in the midst of the data.
        columns: Which column each run reads, for tables with neither one column nor one a run.
        run: The one run that `sample` and `values` speak for, or None for all of them.
    """

    X: Array
    y: Any
    order: Array
    settings: dict[str, Array]
    centre: Any
    begin: Any = 0
    end: Any = 0
    columns: Mapping[str, Array] = {}
    run: Any = None

    @property
    def shared(self) -> bool:
        """Whether one sample serves all the runs in question."""
        return self.run is not None or self.order.shape[1] == 1

    def sample(self, t: Array) -> tuple[Array, Any]:
        """The sample and label at step t, with a leading axis of runs unless `shared`."""
        rows = self._read(ORDER, self.order, t)
        return pick(self.X, rows), None if self.y is None else pick(self.y, rows)

    def values(self, t: Array) -> dict[str, Array]:
        """Each setting at step t: one number, or `[runs]`."""
        values = {}
        for name, table in self.settings.items():
            if table.ndim == 2:
                values[name] = self._read(name, table, t)
            else:
                values[name] = table if self.run is None else pick(table, self.run)
        return values

    def loop(self, step: Callable[[Array, Any], Any], first: Any) -> Any:
        """Fold `step(t, carry)` over the steps, as one kernel."""
        return xla.one_kernel(lambda carry: lax.fori_loop(self.begin, self.end, step, carry), first)

    def _read(self, name: str, table: Array, t: Array) -> Array:
        """Row t of a table: one number if all the runs in question share it, else `[runs]`."""
        if table.shape[1] == 1:
            return pick(table, t, 0)
        column = self.columns.get(name)
        if self.run is not None:
            return pick(table, t, self.run if column is None else pick(column, self.run))
        return pick(table, t) if column is None else pick(pick(table, t), column)


def each_run(advance: Callable[[State, Feed], State], states: State, feed: Feed) -> State:
    """Advance the runs of a tile one after another."""
    runs = jnp.arange(len(states.weights))
    return lax.map(lambda one: advance(one[0], feed._replace(run=one[1])), (states, runs))


def gains_at(
    rule: GainRule, state: State, feed: Feed, t: Array, distances: Array, memory: Any
) -> Gains:
    """The gains at step t, for an engine that began at `state` and holds the weights its own way.

    If the feed speaks for all its runs, the distances, the memory and the gains have runs last.
    """

    def of_run(values: Any, label: Any, state: State, distances: Array, memory: Any) -> Gains:
        unread, step = jnp.zeros_like(state.weights), state.step + t - feed.begin
        seen = state.replace(weights=unread, step=step, memory=memory)
        return rule.bind(**values).full_gains(distances, label, seen)

    inputs = feed.values(t), feed.sample(t)[1]
    if feed.run is not None:
        return of_run(*inputs, state, distances, memory)
    mapped = jax.vmap(of_run, (*run_axes(inputs), 0, -1, -1), out_axes=-1)
    return mapped(*inputs, state, distances, memory)


def run_axes(values: Any) -> Any:
    """For `vmap`: which of these are `[runs]`, and which are one number for all."""
    return jax.tree.map(lambda value: 0 if value.ndim else None, values)


def advanced(state: State, feed: Feed, weights: Array, memory: Any) -> State:
    """The state after a feed's steps."""
    return state.replace(weights=weights, memory=memory, step=state.step + feed.end - feed.begin)


def runs_last(memory: Any) -> Any:
    """A tile's memory with the axis of runs moved from first to last."""
    return jax.tree.map(lambda leaf: jnp.moveaxis(leaf, 0, -1), memory)


def runs_first(memory: Any) -> Any:
    """The inverse of `runs_last`."""
    return jax.tree.map(lambda leaf: jnp.moveaxis(leaf, -1, 0), memory)
