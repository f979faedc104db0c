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
from jaxcomp.core import devices, xla
from jaxcomp.driving.tiles import Tile
from jaxcomp.engines.feed import Feed
from jaxcomp.engines.shared import Shared
from jaxcomp.planning.data import Sampler, draw
from jaxcomp.planning.plan import Plan


class Feeder:
    """A tile's inputs. It keeps the latest chunk, which may hold several checkpoints."""

    def __init__(self, plan: Plan, tile: Tile) -> None:
        self.plan, self.tile = plan, tile
        self._schedules = {name: _Schedules(plan, tile, name) for name in tile.settings}
        self._latest: tuple[int, Any] = -1, None

    def settings(self, step: int) -> tuple[dict[str, Shared], int]:
        """The table of each setting for the chunk that holds a step, and the step's row in it."""
        row = step % self.tile.chunk
        return {name: one.chunk(step - row) for name, one in self._schedules.items()}, row

    def feed(self, step: int, stop: int) -> Feed:
        """The steps from `step` to `stop`, or to the end of the chunk if that comes first."""
        size, data = self.tile.chunk, self.plan.data
        settings, row = self.settings(step)
        begin = step - row
        if self._latest[0] != begin:
            in_turn = self.plan.in_turn_from is not None
            make = self._drawn if data.sampler else self._in_turn if in_turn else self._ordered
            X, y, order = make(begin)
            self._latest = begin, (X, y, jax.device_put(self.tile.streams.holding(order)))
        X, y, order = self._latest[1]
        return Feed(X, y, order, settings, data.center, row, min(stop - begin, size))

    def _ordered(self, begin: int) -> tuple[Array, Any, Any]:
        steps = slice(begin, min(begin + self.tile.chunk, self.plan.steps))
        streams, which, folds = self._streams
        places = np.zeros((len(streams), self.tile.chunk), np.int32)

        def fill(numbers: range) -> None:
            for number in numbers:
                places[number, : steps.stop - begin] = streams[number][steps]

        devices.in_batches(fill, len(streams), most=64)
        return *self._rows, _rows_shown(places, which, folds, self.plan.fold_table)

    @functools.cached_property
    def _streams(self) -> tuple[list[Any], np.ndarray, np.ndarray]:
        """The distinct streams, and each column's stream and fold. Folds of one size share."""
        plan, (seeds, folds) = self.plan, np.divmod(self.tile.streams.table, self.plan.shape[2])
        sizes = np.array(list(map(len, plan.training_rows)))[folds]
        _, firsts, which = np.unique(seeds << 32 | sizes, return_index=True, return_inverse=True)
        return [plan.stream(plan.seeds[seeds[n]], folds[n]) for n in firsts], which, folds

    @functools.cached_property
    def _rows(self) -> tuple[Array, Any]:
        data, rule = self.plan.data, self.tile.rule
        X, y = data.placed()
        y = y if rule.supervised else None
        rows = self.plan.training_rows[self.tile.runs[2, 0]]
        if rule.batch and len(rows) < len(X):
            return jax.device_put(jax.tree.map(lambda table: np.asarray(table)[rows], (X, y)))
        return X, y

    def _in_turn(self, begin: int) -> tuple[Any, Any, np.ndarray]:
        """Only the chunk's own rows, so that any number of rows compiles once."""
        data, order = self.plan.data, np.arange(self.tile.chunk, dtype=np.int32)
        rows = (begin - (self.plan.in_turn_from or 0) + order).clip(0, data.given - 1)
        return data.table[rows], None if data.y is None else data.y[rows], order[:, None]

    def _drawn(self, begin: int) -> tuple[Array, Any, np.ndarray]:
        data, size = self.plan.data, self.tile.chunk
        seeds = np.array(self.plan.seeds, np.uint32)[self.tile.streams.table]
        classes = data.classes if self.tile.rule.supervised else None
        X, y = _draws(data.sampler, seeds, begin + np.arange(size), classes)
        return X, y, np.arange(len(X), dtype=np.int32).reshape(size, -1)


class _Schedules:
    """One setting's schedules in a tile, a column for each.

    The device evaluates the named shapes from their numbers, a family at a time. Only arrays and
    functions of the step, such as Optax's, are tabulated on the host.
    """

    def __init__(self, plan: Plan, tile: Tile, name: str) -> None:
        self.plan, self.name, self.size, self.shared = plan, name, tile.chunk, tile.settings[name]
        candidates = plan.axes.candidates(name)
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
        if not self.plan.axes.varies(self.name):
            numbers = np.array(self.schedules, self.plan.data.X.dtype)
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
                column: self.plan.axes.page(self.name, index, number, self.plan.steps)
                for column, index in enumerate(self.shared.table.tolist())
                if schedules.is_listed(self.schedules[column])
            }
            self._page = number, pages
        if not self._page[1]:
            return None
        table = np.zeros((len(self.schedules), self.size), self.plan.data.X.dtype)
        for column, page in self._page[1].items():
            values = page[offset : offset + self.size]
            table[column, : len(values)], table[column, len(values) :] = values, page[-1]
        return np.ascontiguousarray(table.T)


@xla.numpy_on_cpu
def _rows_shown(xp: ModuleType, places: Any, which: Any, folds: Any, fold_table: Any) -> Any:
    """`[steps, columns]` row numbers, from `[streams, steps]` places among the training rows."""
    if fold_table is None:
        return places[which].T
    return fold_table.take(places[which] + (folds * fold_table.shape[1])[:, None], mode="clip").T


@functools.partial(jax.jit, static_argnums=0)
def _overlaid(
    size: int, table: Any, shapes: schedules.Shape, members: Array, begin: Array, horizon: Array
) -> Array:
    """The `[size, columns]` table, if any, with a family's values in its members' columns."""
    steps = jnp.minimum(jnp.arange(size), horizon - 1 - begin) + begin
    values = jax.vmap(schedules.value_at, (0, None, None), 1)(shapes, steps, horizon)
    return values if table is None else jnp.where(members[None], values, table)


@functools.partial(jax.jit, static_argnums=0)
def _draws(sampler: Sampler, seeds: Array, steps: Array, classes: Any) -> tuple[Array, Any]:
    """`[steps * seeds, features]` samples, and their label codes if there are classes."""
    X, y = jax.vmap(lambda seed: draw(sampler, seed, steps), out_axes=1)(seeds)
    X = X.reshape(-1, X.shape[-1])
    if classes is None:
        return X, None
    matches = y.reshape(-1, 1) == classes[None]
    return X, jnp.where(matches.any(axis=1), matches.argmax(axis=1), -1).astype(jnp.int32)
