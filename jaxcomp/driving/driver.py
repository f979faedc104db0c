"""Driving one tile through its steps, a chunk at a time. The states never leave the device."""

from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxcomp import engines
from jaxcomp.core import compiling, devices
from jaxcomp.driving.divergence import Bounds, Health, examine
from jaxcomp.driving.feeder import Feeder
from jaxcomp.planning.starts import Codebook
from jaxcomp.rules.base import Rule
from jaxcomp.state import State


class Checkpoint(NamedTuple):
    """A tile's runs after `step` updates, and each setting's `[runs]` values at the latest step.

    `alike` says whether the runs are still so close together that pruning pays.
    """

    step: int
    health: Health
    values: dict[str, Array]
    alike: bool = False


def skeleton(rule: Rule) -> Rule:
    """The rule without its numbers and schedules, which reach compiled code as arrays."""
    return rule.bind(**dict.fromkeys(rule.settings()))


def begin(feeder: Feeder) -> Health:
    """The runs of a feeder's tile before any update."""
    plan, tile = feeder.plan, feeder.tile
    sources = [divmod(stream, plan.shape[2]) for stream in tile.streams.table.tolist()]
    codebooks = plan.starts([(plan.seeds[seed], fold) for seed, fold in sources])
    stacked = jax.tree.map(_stack, *codebooks)
    weights, codes, earlier, diverged = _for_each_run(
        stacked, tile.streams.columns(len(tile.runs[0]))
    )
    memory = plan.example.memory
    if jax.tree.leaves(memory):
        memory = _first_memory(skeleton(plan.rule), feeder.values(0), weights, earlier)
    step: Any = np.zeros(len(weights), plan.example.step.dtype)
    states = State(
        weights, step, step + plan.steps, memory, codes if plan.rule.supervised else None
    )
    return Health(states, np.zeros(len(step), weights.dtype), diverged, np.zeros(len(step), bool))


def _stack(*leaves: Any) -> Any:
    return (jnp if compiling.is_key(leaves[0]) else np).stack(leaves)


@compiling.numpy_on_cpu
def _for_each_run(xp: ModuleType, codebooks: Codebook, columns: Any) -> Codebook:
    return jax.tree.map(lambda leaf: leaf[columns], codebooks)


@jax.jit
def _first_memory(rule: Rule, values: dict[str, Array], weights: Array, earlier: Any) -> Any:
    def of_run(values: dict[str, Array], weights: Array, earlier: Any) -> Any:
        bound = rule.bind(**values)
        return bound.inherited_memory(bound.initial_memory(weights), earlier)

    return jax.vmap(of_run)(values, weights, earlier)


def drive(
    feeder: Feeder,
    first: Health,
    checkpoints: list[int],
    report: Callable[[int], Any],
    resumed: State | None = None,
) -> Iterator[Checkpoint]:
    """Train a tile, and stop at each of `checkpoints`. `report` hears of each batch of updates."""
    plan, tile, start = feeder.plan, feeder.tile, first.states.weights
    health = first if resumed is None else first._replace(states=resumed)
    states, step = health.states, 0 if resumed is None else int(resumed.step[0])
    folds, which = np.unique(tile.runs[2], return_inverse=True)
    each = [Bounds.of(plan.rule, *plan.extent(fold)) for fold in folds]
    bounds = jax.tree.map(lambda *parts: np.array(parts, start.dtype)[which], *each)
    if not devices.on_cpu():  # There an engine reuses the memory of the states that it is given.
        bounds, states = jax.device_put((bounds, states), may_alias=False)
    engine = tile.engine
    for checkpoint in checkpoints:
        while step < checkpoint:
            feed = feeder.feed(step, checkpoint)
            # Waiting only now lets the host prepare this chunk while the last one runs.
            jax.block_until_ready(states.weights)
            states = engines.advance(engine, skeleton(plan.rule), states, feed)
            made = planned = feed.end - feed.begin
            if engine == "pruned" and (made := int(np.asarray(states.step)[0]) - step) < planned:
                engine = tile.relief
            step += made
            report(made * tile.count)
        health = examine(bounds, start, health, states)
        yield Checkpoint(step, health, feeder.values(max(step - 1, 0)), engine == "pruned")
