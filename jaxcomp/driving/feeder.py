"""Making a tile's feeds: tables of its samples and settings, a chunk of steps at a time."""

import collections
import functools
from types import ModuleType
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxcomp import schedules
from jaxcomp.core import compiling, devices
from jaxcomp.driving.tiles import Tile
from jaxcomp.engines.feed import Feed
from jaxcomp.engines.shared import Shared
from jaxcomp.planning.plan import Plan
from jaxcomp.planning.samplers import draw


class Feeder:
    """A tile's inputs. It keeps the latest chunk, which may hold several checkpoints."""

    def __init__(self, plan: Plan, tile: Tile) -> None:
        self.plan, self.tile = plan, tile
        self._schedules = {name: _Schedules(plan, tile, name) for name in tile.settings}
        self._latest: tuple[int, Any] = -1, None

    def values(self, step: int) -> dict[str, Any]:
        """Each setting's `[runs]` values at one step."""
        row, runs = step % self.tile.chunk, self.tile.runs.shape[1]
        tables = self._settings(step - row)
        return _row_of_each({n: (s.table, s.columns(runs)) for n, s in tables.items()}, row)

    def _settings(self, begin: int) -> dict[str, Shared]:
        return {name: one.chunk(begin) for name, one in self._schedules.items()}

    def feed(self, step: int, stop: int) -> Feed:
        """The steps from `step` to `stop`, or to the end of the chunk if that comes first."""
        size, data = self.tile.chunk, self.plan.data
        row = step % size
        begin, settings = step - row, self._settings(step - row)
        if self._latest[0] != begin:
            in_turn = self.plan.in_turn_from is not None
            make = self._drawn if data.sampler else self._in_turn if in_turn else self._ordered
            X, y, order = self._whole if self.plan.rule.batch else make(begin)
            self._latest = begin, (X, y, jax.device_put(self.tile.streams.holding(order)))
        X, y, order = self._latest[1]
        feed = Feed(X, y, order, settings, self.plan.pools.center, row, min(stop - begin, size))
        weight = self._weight if self.plan.rule.batch else None
        return feed._replace(weight=weight, patience=self.tile.patience, real=self.tile.count)

    def _ordered(self, begin: int) -> tuple[Array, Any, Any]:
        steps = slice(begin, min(begin + self.tile.chunk, self.plan.steps))
        streams, which, folds = self._streams
        places = np.zeros((len(streams), self.tile.chunk), np.int32)

        def fill(numbers: range) -> None:
            for number in numbers:
                places[number, : steps.stop - begin] = streams[number][steps]

        devices.in_batches(fill, len(streams), most=64)
        pool = self.plan.pools[folds[0]]
        X, y, index, _ = pool.placed()
        begins = np.array([pool.spans[fold][0] for fold in folds.tolist()], np.int32)
        return (
            X,
            y if self.plan.rule.supervised else None,
            _rows_shown(places, which, begins, index),
        )

    @functools.cached_property
    def _streams(self) -> tuple[list[Any], np.ndarray, np.ndarray]:
        """The distinct streams, and each column's stream and fold.

        Folds of one size share a stream, unless their rows have weights.
        """
        plan, (seeds, folds) = self.plan, np.divmod(self.tile.streams.table, self.plan.shape[2])
        sizes = np.array([len(fold.train) for fold in plan.pools.folds])[folds]
        kinds = folds if plan.data.weighted else sizes
        _, firsts, which = np.unique(seeds << 32 | kinds, return_index=True, return_inverse=True)
        return [plan.stream(plan.seeds[seeds[n]], folds[n]) for n in firsts], which, folds

    @functools.cached_property
    def _whole(self) -> tuple[Array, Any, np.ndarray]:
        """For a batch rule, exactly the training rows of the tile's one fold."""
        X, y = jax.device_put(self.plan.pools.training(self.tile.runs[2, 0]))
        order = np.zeros((1, len(self.tile.streams.table)), np.int32)
        return X, y if self.plan.rule.supervised else None, order

    @functools.cached_property
    def _weight(self) -> Any:
        return jax.device_put(self.plan.pools.weight(self.tile.runs[2, 0]))

    def _in_turn(self, begin: int) -> tuple[Any, Any, np.ndarray]:
        """Only the chunk's own rows, so that any number of rows compiles once."""
        data, order = self.plan.data, np.arange(self.tile.chunk, dtype=np.int32)
        rows = (begin - (self.plan.in_turn_from or 0) + order).clip(0, data.given - 1)
        return data.X[rows], None if data.y is None else data.y[rows], order[:, None]

    def _drawn(self, begin: int) -> tuple[Array, Any, np.ndarray]:
        data, steps = self.plan.data, begin + np.arange(self.tile.chunk)
        seeds = np.array(self.plan.seeds, np.uint32)[self.tile.streams.table]
        supervised = self.plan.rule.supervised
        X, y = draw(data.sampler, seeds, steps, steps, data.classes if supervised else None)
        return (
            X,
            y if supervised else None,
            np.arange(len(X), dtype=np.int32).reshape(len(steps), -1),
        )


class _Schedules:
    """One setting's schedules in a tile, a column for each.

    The device evaluates the named shapes from their numbers, a family at a time. Only arrays and
    functions of the step, such as Optax's, are tabulated on the host.
    """

    def __init__(self, plan: Plan, tile: Tile, name: str) -> None:
        self.plan, self.name, self.size, self.shared = plan, name, tile.chunk, tile.settings[name]
        candidates = plan.settings.candidates(name)
        self.schedules = [candidates[index] for index in self.shared.table.tolist()]
        self.fixed = all(map(schedules.is_number, self.schedules))
        self._latest: tuple[int, Any] = -1, None
        self._page: tuple[int, dict[int, np.ndarray]] = -1, {}

    def chunk(self, begin: int) -> Shared:
        """The table for the chunk of steps from `begin` on."""
        begin = 0 if self.fixed else begin
        if self._latest[0] != begin:
            self._latest = begin, jax.device_put(self._tabulate(begin))
        return self._latest[1]

    def _tabulate(self, begin: int) -> Shared:
        if not self.plan.settings.varies(self.name):
            numbers = np.array(self.schedules, self.plan.example.weights.dtype)
            return Shared(numbers if self.shared.column is None else numbers[self.shared.column])
        table = self._from_host(begin)
        for shapes, members in self._families:
            table = _overlaid(self.size, table, shapes, members, begin, self.plan.steps)
        return self.shared.holding(table)

    @functools.cached_property
    def _families(self) -> list[tuple[schedules.Shape, np.ndarray]]:
        """Each family of shapes with `[columns]` numbers, and which columns are its members."""
        families: dict[Any, dict[int, list[float]]] = collections.defaultdict(dict)
        for column, schedule in enumerate(self.schedules):
            shape = schedules.constant(schedule) if schedules.is_number(schedule) else schedule
            if isinstance(shape, schedules.Shape):
                numbers, family = jax.tree.flatten(shape)
                families[family][column] = numbers
        columns, stacked = range(len(self.schedules)), []
        for family, members in families.items():
            filler = next(iter(members.values()))
            table = np.array([members.get(column, filler) for column in columns], float)
            stacked.append((family.unflatten(table.T), np.isin(columns, list(members))))
        return jax.device_put(stacked)

    def _from_host(self, begin: int) -> Any:
        """`[size, columns]` with the arrays' and functions' values, or None if there are none."""
        number, offset = divmod(begin, schedules.PAGE)
        if self._page[0] != number:
            pages = {
                column: self.plan.settings.page(self.name, index, number, self.plan.steps)
                for column, index in enumerate(self.shared.table.tolist())
                if schedules.is_listed(self.schedules[column])
            }
            self._page = number, pages
        if not self._page[1]:
            return None
        table = np.zeros((len(self.schedules), self.size), self.plan.example.weights.dtype)
        for column, page in self._page[1].items():
            values = page[offset : offset + self.size]
            table[column, : len(values)], table[column, len(values) :] = values, page[-1]
        return np.ascontiguousarray(table.T)


@compiling.numpy_on_cpu
def _rows_shown(xp: ModuleType, places: Any, which: Any, begins: Any, index: Any) -> Any:
    """`[steps, columns]` row numbers, from `[streams, steps]` places among the training rows."""
    return index.take(places[which] + begins[:, None], mode="clip").T


@compiling.numpy_on_cpu
def _row_of_each(xp: ModuleType, tables: dict[str, Any], row: Any) -> dict[str, Any]:
    return {n: (table[row] if table.ndim == 2 else table)[at] for n, (table, at) in tables.items()}


@functools.partial(jax.jit, static_argnums=0)
def _overlaid(
    size: int, table: Any, shapes: schedules.Shape, members: Array, begin: Array, horizon: Array
) -> Array:
    """The `[size, columns]` table, if any, with a family's values in its members' columns."""
    steps = jnp.minimum(jnp.arange(size), horizon - 1 - begin) + begin
    values = jax.vmap(schedules.value_at, (0, None, None), 1)(shapes, steps, horizon)
    return values if table is None else jnp.where(members[None], values, table)
