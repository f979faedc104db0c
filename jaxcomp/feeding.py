"""Making a tile's feeds: tables of its samples and settings, a chunk of steps at a time."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxcomp import schedules
from jaxcomp.data import Sampler, draw
from jaxcomp.engines.feed import ORDER, Feed
from jaxcomp.plan import Plan
from jaxcomp.tiles import Tile, sources


class Feeder:
    """A tile's inputs. It keeps the latest chunk, which may hold several checkpoints."""

    def __init__(self, plan: Plan, tile: Tile) -> None:
        self.plan, self.tile = plan, tile
        self._latest: tuple[int, Any] = -1, None
        self._unchanging: dict[str, Array] = {}
        # Runs that have the same schedule, or the same samples, read the same column of a table.
        self._distinct, self._column = {}, {}
        for name, numbers in sources(plan, tile.rule, tile.runs).items():
            distinct, column = np.unique(numbers, return_inverse=True)
            if tile.widths[name] == len(numbers):
                distinct, column = numbers, np.arange(len(numbers))
            padding = 0, tile.widths[name] - len(distinct)
            self._distinct[name] = np.pad(distinct, padding, "edge").tolist()
            self._column[name] = column.astype(np.int32)
        self._streams = {
            number: plan.stream(*self._seed_and_fold(number)) for number in self._distinct[ORDER]
        }

    def values(self, step: int) -> dict[str, np.ndarray]:
        """Each setting's `[runs]` values at one step."""
        return {
            name: self._table(name, step, step + 1, 1)[0, self._column[name]]
            for name in self.tile.rule.settings()
        }

    def feed(self, step: int, stop: int) -> Feed:
        """The steps from `step` to `stop`, or to the end of the chunk if that comes first."""
        size = self.tile.chunk
        begin = step - step % size
        if self._latest[0] != begin:
            self._latest = begin, self._chunk(begin, min(begin + size, self.plan.steps))
        return self._latest[1]._replace(begin=step - begin, end=min(stop - begin, size))

    def _chunk(self, begin: int, end: int) -> Feed:
        settings = {name: self._setting(name, begin, end) for name in self.tile.rule.settings()}
        X, y, order = self._drawn(begin) if self.plan.data.sampler else self._ordered(begin, end)
        columns: dict[str, Any] = {
            name: column
            for name, column in self._column.items()
            if 1 < self.tile.widths[name] < len(column)
        }
        return Feed(X, y, jax.device_put(order), settings, self.plan.data.centre, columns=columns)

    def _setting(self, name: str, begin: int, end: int) -> Array:
        if name in self._unchanging:
            return self._unchanging[name]
        size = self.tile.chunk
        if not all(map(schedules.is_number, self._schedules(name))):
            return jax.device_put(self._table(name, begin, end, size))
        row = self._table(name, 0, 1, 1)
        table = (
            np.repeat(row, size, axis=0)
            if self.plan.settings.varies(name)
            else row[0, self._column[name]]
        )
        return self._unchanging.setdefault(name, jax.device_put(table))

    def _schedules(self, name: str) -> list[Any]:
        return [self.plan.settings.candidates(name)[index] for index in self._distinct[name]]

    def _table(self, name: str, begin: int, end: int, size: int) -> np.ndarray:
        table = np.zeros((len(self._distinct[name]), size), self.plan.data.X.dtype)
        for row, schedule in zip(table, self._schedules(name), strict=True):
            row[: end - begin] = schedules.tabulate(schedule, begin, end, self.plan.steps)
            if size > 1 and schedules.is_function(schedule):
                self.tile.rule.check(name, row[: end - begin])
        return np.ascontiguousarray(table.T)

    def _seed_and_fold(self, stream: int) -> tuple[int, int]:
        seed, fold = divmod(stream, self.plan.shape[2])
        return self.plan.seeds[seed], fold

    def _ordered(self, begin: int, end: int) -> tuple[Array, Any, np.ndarray]:
        order = np.zeros((self.tile.widths[ORDER], self.tile.chunk), np.int32)
        for row, number in zip(order, self._distinct[ORDER], strict=True):
            shown = self._streams[number][begin:end]
            if self.plan.fold_of_row is not None:
                shown = self.plan.training_rows[self._seed_and_fold(number)[1]][shown]
            row[: end - begin] = shown
        return *self._rows, np.ascontiguousarray(order.T)

    @functools.cached_property
    def _rows(self) -> tuple[Array, Any]:
        data, rule = self.plan.data, self.tile.rule
        X, y = data.X, data.y if rule.supervised else None
        rows = self.plan.training_rows[self.tile.runs[2, 0]]
        if rule.batch and len(rows) < len(X):
            X, y = jax.tree.map(lambda table: np.asarray(table)[rows], (X, y))
        return jax.device_put((X, y))

    def _drawn(self, begin: int) -> tuple[Array, Any, np.ndarray]:
        data, size = self.plan.data, self.tile.chunk
        seeds = np.array([self._seed_and_fold(n)[0] for n in self._distinct[ORDER]], np.uint32)
        classes = data.classes if self.tile.rule.supervised else None
        X, y = _draws(data.sampler, seeds, begin + np.arange(size), classes)
        return X, y, np.arange(len(X), dtype=np.int32).reshape(size, -1)


@functools.partial(jax.jit, static_argnums=0)
def _draws(sampler: Sampler, seeds: Array, steps: Array, classes: Any) -> tuple[Array, Any]:
    """`[steps * seeds, features]` samples, and their label codes if there are classes."""
    X, y = jax.vmap(lambda seed: draw(sampler, seed, steps), out_axes=1)(seeds)
    X = X.reshape(-1, X.shape[-1])
    if classes is None:
        return X, None
    matches = y.reshape(-1, 1) == classes[None]
    return X, jnp.where(matches.any(axis=1), matches.argmax(axis=1), -1).astype(jnp.int32)
