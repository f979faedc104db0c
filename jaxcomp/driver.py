"""Driving one tile through its steps, a chunk at a time."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from tqdm.auto import tqdm

from jaxcomp import engines
from jaxcomp.feeding import Feeder
from jaxcomp.plan import Plan
from jaxcomp.rules.base import Rule
from jaxcomp.state import State
from jaxcomp.tiles import Tile

#: A run has diverged once a unit is this many times further out than the data or the start.
DIVERGENCE = 10.0


class Checkpoint(NamedTuple):
    """A tile's runs after `step` updates. Every array has a leading axis of runs.

    Attributes:
        states: Each run's state or, if it has overflowed, its state at the last checkpoint before.
        values: Each setting's value at the latest step.
        drift: The root mean square distance of the units from where they started.
    """

    step: int
    states: State
    values: dict[str, np.ndarray]
    drift: np.ndarray
    diverged: np.ndarray
    overflowed: np.ndarray


def progress_bar(updates: int, show: bool | tqdm) -> Any:
    """A bar on standard error that appears once work has taken two seconds, or the given bar."""
    if isinstance(show, tqdm):
        return contextlib.nullcontext(show)
    show = show and jax.process_index() == 0
    return tqdm(total=updates, unit=" updates", unit_scale=True, delay=2, disable=not show)


def skeleton(rule: Rule) -> Rule:
    """The rule without its numbers and schedules, which reach compiled code as arrays."""
    return rule.bind(**dict.fromkeys(rule.settings()))


def first_states(feeder: Feeder) -> State:
    """The runs of a feeder's tile before any update."""
    plan, tile = feeder.plan, feeder.tile
    codebooks = [plan.start(plan.seeds[seed], fold) for _, seed, fold in tile.runs.T.tolist()]
    weights, codes = jax.tree.map(lambda *runs: np.stack(runs), *codebooks)
    step: Any = np.zeros(len(weights), jnp.result_type(int))
    values = feeder.values(0)
    memory = _first_memory(skeleton(tile.rule), values, weights, plan.start_memory)
    return State(weights, step, step + plan.steps, memory, codes)


@jax.jit
def _first_memory(rule: Rule, values: dict[str, Array], weights: Array, earlier: Any) -> Any:
    def of_run(values: dict[str, Array], weights: Array) -> Any:
        bound = rule.bind(**values)
        return bound.inherited_memory(bound.initial_memory(weights), earlier)

    return jax.vmap(of_run)(values, weights)


def drive(
    plan: Plan,
    tile: Tile,
    checkpoints: list[int],
    report: Callable[[int], Any],
    resumed: State | None = None,
) -> Iterator[Checkpoint]:
    """Train a tile, and stop at each of `checkpoints`. `report` hears of each batch of updates."""
    feeder = Feeder(plan, tile)
    first = first_states(feeder)
    states = first if resumed is None else resumed
    rule, step = skeleton(tile.rule), int(states.step[0])
    watch = _Watch(plan, tile.rule, np.asarray(first.weights), states)
    for checkpoint in checkpoints:
        while step < checkpoint:
            feed = feeder.feed(step, checkpoint)
            # Waiting only now lets the host prepare this chunk while the last one runs.
            jax.block_until_ready(states.weights)
            states = engines.advance(tile.engine, rule, states, feed)
            step += feed.end - feed.begin
            report((feed.end - feed.begin) * tile.count)
        yield watch.look(step, states, feeder.values(max(step - 1, 0)))


class _Watch:
    """Follows a tile's runs for divergence."""

    def __init__(self, plan: Plan, rule: Rule, start: np.ndarray, states: State) -> None:
        centre, radius = rule.home(plan.data.low, plan.data.high)
        self.start, self.centre, self.sound = start, centre.astype(start.dtype), states
        rounding = 100 * np.finfo(start.dtype).eps * np.linalg.norm(centre)
        self.limit = DIVERGENCE * np.maximum(self._reach(start), max(radius, rounding))
        self.diverged = self.overflowed = np.zeros(len(start), bool)

    def _reach(self, weights: np.ndarray) -> np.ndarray:
        offsets = weights - self.centre
        return np.sqrt(np.einsum("ruf,ruf->ru", offsets, offsets).max(axis=1))

    def look(self, step: int, states: State, values: dict[str, np.ndarray]) -> Checkpoint:
        weights = np.asarray(states.weights)
        with np.errstate(over="ignore", invalid="ignore"):
            reach, moved = self._reach(weights), weights - self.start
            drift = np.sqrt(np.einsum("ruf,ruf->r", moved, moved) / weights.shape[1])
        self.diverged = self.diverged | ~(reach <= self.limit)
        self.overflowed = lost = self.overflowed | ~np.isfinite(reach)
        if lost.any():
            states = jax.tree.map(
                lambda old, new: np.where(lost, np.asarray(old).T, np.asarray(new).T).T,
                self.sound,
                states,
            )
        self.sound = states
        return Checkpoint(step, states, values, drift, self.diverged, lost)
