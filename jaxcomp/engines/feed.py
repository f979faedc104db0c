"""What an engine is given: the samples and settings of a tile of runs, for a chunk of steps."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxcomp.core import xla
from jaxcomp.core.xla import pick
from jaxcomp.engines.shared import Shared
from jaxcomp.rules.prototype import GainRule, Gains
from jaxcomp.state import State

#: An accelerator makes this many steps for each time that the host waits for it.
STRIDE = 128
#: A GPU launches this many steps as one graph.
UNROLL = 8


class Feed(NamedTuple):
    """A chunk's inputs. An engine makes the steps `begin <= t < end` of it.

    Attributes:
        X: `[rows, features]`.
        y: `[rows]` label codes, or None.
        order: Each run's row number at each step.
        settings: For each setting, each run's value at each step.
        center: `[features]`, a point in the midst of the data.
        run: The one run that `sample` and `values` speak for, or None for all of them.
        weight: `[rows]` for a batch rule, or None. Other rules see rows in proportion instead.
        patience: How many units `pruned` may meet in a step, on average, before it gives up.
        real: How many runs there are before those that repeat the last, to fill the tile.
    """

    X: Array
    y: Any
    order: Shared
    settings: dict[str, Shared]
    center: Any
    begin: Any = 0
    end: Any = 0
    run: Any = None
    weight: Any = None
    patience: Any = math.inf
    real: Any = 2**30

    @property
    def shared(self) -> bool:
        """Whether one sample serves all the runs in question."""
        return self.run is not None or self.order.single

    def sample(self, t: Array) -> tuple[Array, Any]:
        """The sample and label at step t, with a leading axis of runs unless `shared`."""
        rows = self.order.at(t, self.run)
        return pick(self.X, rows), None if self.y is None else pick(self.y, rows)

    def values(self, t: Array) -> dict[str, Array]:
        """Each setting at step t: one number, or `[runs]`."""
        return {name: table.at(t, self.run) for name, table in self.settings.items()}

    def loop(self, step: Callable[[Array, Any], Any], first: Any) -> Any:
        """Fold `step(t, carry)` over the steps: as one kernel on a CPU, and elsewhere in strides.

        The host must ask a GPU after each turn whether a loop of unknown length goes on. A stride
        is a scan of fixed length, so only the few steps after the last one pay for that.
        """
        if xla.tuning():
            return xla.one_kernel(lambda c: xla.fori(self.begin, self.end, step, c), first)

        def stride(index: Array, carry: Any) -> Any:
            steps = self.begin + index * STRIDE + jnp.arange(STRIDE)
            return lax.scan(lambda carry, t: (step(t, carry), None), carry, steps, unroll=UNROLL)[0]

        strides = (self.end - self.begin) // STRIDE
        carry = lax.fori_loop(0, strides, stride, first)
        return lax.fori_loop(self.begin + strides * STRIDE, self.end, step, carry)


def each_run(advance: Callable[[State, Feed], State], states: State, feed: Feed) -> State:
    """Advance the runs of a tile one after another. Those that repeat the last just copy it."""

    def one(each: tuple[State, Array]) -> State:
        state, run = each
        end = jnp.where(run < feed.real, feed.end, feed.begin)
        return advance(state, feed._replace(run=run, end=end))

    runs = jnp.arange(len(states.weights))
    done = lax.map(one, (states, runs))
    return jax.tree.map(lambda leaf: leaf[jnp.minimum(runs, feed.real - 1)], done)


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


def moves_few(rule: GainRule, state: State, feed: Feed) -> bool:
    """Whether the gains of one run name the units that move, and do not cover all."""
    gains = jax.eval_shape(
        lambda d: gains_at(rule, state, feed, feed.begin, d, state.memory), state.weights[:, 0]
    )
    return gains.units is not None


def for_every_unit(gains: Gains, units: int) -> Array:
    """`[units, ...]`, the gains with a 0 for each unit that does not move."""
    if gains.units is None:
        return gains.values
    index = lax.broadcasted_iota(gains.units.dtype, (units, *gains.units.shape[1:]), 0)
    table = jnp.zeros_like(index, gains.values.dtype)
    for unit, gain in zip(gains.units, gains.values, strict=True):
        table = jnp.where(index == unit[None], gain[None], table)
    return table


def over_chosen(
    gains: Gains, units: int, move: Callable[[Array, Array, Any], Any], value: Any
) -> Any:
    """Fold `move(unit, gain, value)` over each unit that some run moves, with its `[runs]` gains.

    Runs that see one sample mostly choose the same few.
    """
    chosen = jnp.where(gains.values != 0, gains.units, units).astype(jnp.int32)

    def step(carry: tuple[Array, Any]) -> tuple[Array, Any]:
        unit, value = carry
        own = [jnp.where(k == unit, g, 0) for k, g in zip(chosen, gains.values, strict=True)]
        after = xla.next_above(chosen, unit, units)
        return after, move(unit, xla.in_pairs(jnp.add, own), value)

    return xla.while_loop(lambda c: c[0] < units, step, (chosen.min(), value))[1]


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
