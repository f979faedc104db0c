"""Driving one tile through its steps, a chunk at a time."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from tqdm.auto import tqdm

from jaxcomp import engines, schedules
from jaxcomp.data import Sampler, draw
from jaxcomp.engines.feed import Feed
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


def first_states(plan: Plan, tile: Tile) -> State:
    """The tile's runs before any update."""
    codebooks = [plan.start(plan.seeds[seed], fold) for _, seed, fold in tile.runs.T.tolist()]
    weights, codes = jax.tree.map(lambda *runs: np.stack(runs), *codebooks)
    step: Any = np.zeros(len(weights), jnp.result_type(int))
    values = _Inputs(plan, tile).values(0)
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
    first = first_states(plan, tile)
    states = first if resumed is None else resumed
    inputs, rule, step = _Inputs(plan, tile), skeleton(tile.rule), int(states.step[0])
    watch = _Watch(plan, tile.rule, np.asarray(first.weights), states)
    for checkpoint in checkpoints:
        while step < checkpoint:
            feed = inputs.feed(step, checkpoint)
            # Waiting only now lets the host prepare this chunk while the last one runs.
            jax.block_until_ready(states.weights)
            states = engines.advance(tile.engine, rule, states, feed)
            step += feed.end - feed.begin
            report((feed.end - feed.begin) * tile.count)
        yield watch.look(step, states, inputs.values(max(step - 1, 0)))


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


class _Inputs:
    """Makes a tile's feeds. It keeps the latest chunk, which may hold several checkpoints."""

    def __init__(self, plan: Plan, tile: Tile) -> None:
        self.plan, self.tile = plan, tile
        self.dtype = plan.data.X.dtype
        self.latest: tuple[int, Any] = -1, None
        setting, seed, fold = tile.runs
        # For each field, the distinct schedules in this tile, and which of them each run has.
        self.schedules = {}
        for field in tile.rule.settings():
            position = plan.settings.positions(setting).get(field, np.zeros_like(setting))
            distinct, which = np.unique(position, return_inverse=True)
            self.schedules[field] = [plan.settings.candidates(field)[i] for i in distinct], which
        distinct, which = np.unique(seed * plan.shape[2] + fold, return_inverse=True)
        self.sources = [(plan.seeds[i // plan.shape[2]], i % plan.shape[2]) for i in distinct]
        self.source_of_run = which[:1] if tile.shared else which
        self.streams = [plan.stream(*source) for source in self.sources]

    def values(self, step: int) -> dict[str, np.ndarray]:
        """Each setting's `[runs]` values at one step."""
        return {field: self._table(field, step, step + 1, 1)[0] for field in self.schedules}

    def feed(self, step: int, stop: int) -> Feed:
        """The steps from `step` to `stop`, or to the end of the chunk if that comes first."""
        size = self.tile.chunk
        begin = step - step % size
        if self.latest[0] != begin:
            self.latest = begin, self._chunk(begin, min(begin + size, self.plan.steps))
        return self.latest[1]._replace(begin=step - begin, end=min(stop - begin, size))

    @functools.cached_property
    def _rows(self) -> tuple[Array, Any]:
        data = self.plan.data
        X, y = data.X, data.y if self.tile.rule.supervised else None
        if self.tile.rule.batch and len(rows := self.plan.training_rows[self.sources[0][1]]) < len(
            X
        ):
            X, y = jax.tree.map(lambda table: np.asarray(table)[rows], (X, y))
        return jax.device_put((X, y))

    def _chunk(self, begin: int, end: int) -> Feed:
        plan, size = self.plan, self.tile.chunk
        settings = {
            field: self._table(field, begin, end, size)
            if plan.settings.varies(field)
            else self._table(field, 0, 1, 1)[0]
            for field in self.schedules
        }
        if plan.data.sampler is None:
            X, y = self._rows
            parts = [
                plan.training_rows[fold][stream[begin:end]]
                for stream, (_, fold) in zip(self.streams, self.sources, strict=True)
            ]
            order = _spread(parts, self.source_of_run, size, np.int32)
        else:
            seeds = np.array([seed for seed, _ in self.sources], np.uint32)[self.source_of_run]
            classes = plan.data.classes if self.tile.rule.supervised else None
            X, y = _draws(plan.data.sampler, seeds, begin + np.arange(size), classes)
            order = np.arange(size * len(seeds), dtype=np.int32).reshape(size, -1)
        return Feed(X, y, *jax.device_put((order, settings, plan.data.centre)))

    def _table(self, field: str, begin: int, end: int, size: int) -> np.ndarray:
        distinct, which = self.schedules[field]
        parts = [schedules.tabulate(one, begin, end, self.plan.steps) for one in distinct]
        for schedule, values in zip(distinct, parts, strict=True):
            if size > 1 and schedules.is_function(schedule):
                self.tile.rule.check(field, values)
        return _spread(parts, which, size, self.dtype)


def _spread(parts: list[np.ndarray], which: np.ndarray, size: int, dtype: Any) -> np.ndarray:
    """`[size, runs]`: each run's part down its column, then zeros."""
    table = np.zeros((size, len(which)), dtype)
    distinct = np.stack(parts, axis=1, dtype=dtype, casting="unsafe")
    np.take(distinct, which, axis=1, out=table[: len(distinct)], mode="clip")
    return table


@functools.partial(jax.jit, static_argnums=0)
def _draws(sampler: Sampler, seeds: Array, steps: Array, classes: Any) -> tuple[Array, Any]:
    """`[steps * seeds, features]` samples, and their label codes if there are classes."""
    X, y = jax.vmap(lambda seed: draw(sampler, seed, steps), out_axes=1)(seeds)
    X = X.reshape(-1, X.shape[-1])
    if classes is None:
        return X, None
    matches = y.reshape(-1, 1) == classes[None]
    return X, jnp.where(matches.any(axis=1), matches.argmax(axis=1), -1).astype(jnp.int32)
