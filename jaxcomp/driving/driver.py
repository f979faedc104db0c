"""Driving one tile through its steps, a chunk at a time. The states never leave the device."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxcomp import engines
from jaxcomp.core import devices
from jaxcomp.driving.divergence import Bounds, Health, examine
from jaxcomp.driving.feeder import Feeder
from jaxcomp.engines.shared import Shared
from jaxcomp.rules.base import Rule
from jaxcomp.state import State


class Checkpoint(NamedTuple):
    """A tile's runs after `step` updates, and each setting's `[runs]` values at the latest step."""

    step: int
    health: Health
    values: dict[str, Array]


def skeleton(rule: Rule) -> Rule:
    """The rule without its numbers and schedules, which reach compiled code as arrays."""
    return rule.bind(**dict.fromkeys(rule.settings()))


def first_states(feeder: Feeder) -> State:
    """The runs of a feeder's tile before any update."""
    plan, tile = feeder.plan, feeder.tile
    sources = [divmod(stream, plan.shape[2]) for stream in tile.streams.table.tolist()]
    codebooks = plan.starts([(plan.seeds[seed], fold) for seed, fold in sources])
    stacked = jax.tree.map(lambda *each: np.stack(each), *codebooks)
    columns = tile.streams.columns(tile.runs.shape[1])
    settings, _ = feeder.settings(0)
    return _first_states(
        skeleton(tile.rule), settings, stacked, columns, plan.starts.memory, plan.steps
    )


@jax.jit
def _first_states(
    rule: Rule,
    settings: dict[str, Shared],
    codebooks: Any,
    columns: Array,
    earlier: Any,
    steps: int,
) -> State:
    def of_run(values: dict[str, Array], column: Array) -> State:
        bound, (weights, codes) = rule.bind(**values), jax.tree.map(lambda a: a[column], codebooks)
        memory = bound.inherited_memory(bound.initial_memory(weights), earlier)
        return State(weights, jnp.zeros((), int), jnp.asarray(steps, int), memory, codes)

    return jax.vmap(of_run)(_values(settings, 0, len(columns)), columns)


def drive(
    feeder: Feeder,
    first: State,
    checkpoints: list[int],
    report: Callable[[int], Any],
    resumed: State | None = None,
) -> Iterator[Checkpoint]:
    """Train a tile, and stop at each of `checkpoints`. `report` hears of each batch of updates."""
    data, tile = feeder.plan.data, feeder.tile
    states, step = (first, 0) if resumed is None else (resumed, int(resumed.step[0]))
    rule, sound = skeleton(tile.rule), jax.device_put(np.zeros(len(first.weights), bool))
    bounds = Bounds.of(tile.rule, data.low, data.high, first.weights)
    health = Health(states, jax.device_put(np.zeros(len(sound), data.X.dtype)), sound, sound)
    if not devices.on_cpu():  # There an engine reuses the memory of the states that it is given.
        states = jax.device_put(states, may_alias=False)
    for checkpoint in checkpoints:
        while step < checkpoint:
            feed = feeder.feed(step, checkpoint)
            # Waiting only now lets the host prepare this chunk while the last one runs.
            jax.block_until_ready(states.weights)
            states = engines.advance(tile.engine, rule, states, feed)
            step += feed.end - feed.begin
            report((feed.end - feed.begin) * tile.count)
        health, values = _look(bounds, health, states, *feeder.settings(max(step - 1, 0)))
        yield Checkpoint(step, health, values)


@jax.jit
def _look(
    bounds: Bounds, health: Health, states: State, settings: dict[str, Shared], row: Array
) -> tuple[Health, dict[str, Array]]:
    return examine(bounds, health, states), _values(settings, row, len(states.weights))


def _values(settings: dict[str, Shared], row: Any, runs: int) -> dict[str, Array]:
    return {name: jnp.broadcast_to(table.at(row), (runs,)) for name, table in settings.items()}
