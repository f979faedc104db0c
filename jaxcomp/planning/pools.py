"""The folds' rows as compiled code reads them: scaled if need be, in tables of a few sizes."""

import dataclasses
import functools
import threading
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxcomp.core import devices
from jaxcomp.core.large_tables import Rescaled, Table, joined
from jaxcomp.planning.data import Data
from jaxcomp.planning.folds import Fold
from jaxcomp.planning.scaling import offset_and_scale

#: Every table has room for this many values, so that all small ones compile alike.
_LEAST_VALUES, _LEAST_ROWS = 2**20, 2**16
#: Scaled copies of up to this many values lie in one pool. Past that, each fold has its own.
_POOLED_VALUES = 2**25


class Tables(NamedTuple):
    """Rows, their label codes or None, and the row numbers of each fold in turn, all padded."""

    X: Any
    y: Any
    index: Any


@dataclasses.dataclass
class Pool:
    """The rows of some folds.

    Attributes:
        spans: For each fold, where in `index` it begins, holds out its first row, and ends.
    """

    tables: Tables
    spans: dict[int, tuple[int, int, int]]
    _placed: dict[jax.Device, Tables] = dataclasses.field(default_factory=dict)

    @classmethod
    def of(cls, parts: Sequence[Table], y: Any, folds: dict[int, Fold]) -> "Pool":
        """The pool of some tables, one after another, whose rows the folds number."""
        X = _padded(parts, max(1, _LEAST_VALUES // parts[0].shape[1]), jnp.result_type(float))
        index = _padded([rows for fold in folds.values() for rows in fold], _LEAST_ROWS, np.int32)
        ends = np.cumsum([0, *(len(rows) for fold in folds.values() for rows in fold)]).tolist()
        spans = {number: tuple(ends[2 * n : 2 * n + 3]) for n, number in enumerate(folds)}
        return cls(Tables(X, None if y is None else _padded([y], len(X), np.int32), index), spans)

    def placed(self) -> Tables:
        """The tables on the current device, to which they are sent once."""
        if (device := devices.current()) not in self._placed:
            self._placed[device] = jax.device_put(self.tables)
        return self._placed[device]

    def fold(self, number: int) -> Fold:
        """A fold's rows, numbered as they lie here."""
        begin, middle, end = self.spans[number]
        return Fold(self.tables.index[begin:middle], self.tables.index[middle:end])

    def rows(self, numbers: np.ndarray) -> tuple[np.ndarray, Any]:
        """Those rows and their label codes. An unbroken stretch is not copied."""
        chosen = _as_index(numbers)
        return self.tables.X[chosen], None if self.tables.y is None else self.tables.y[chosen]


class Pools:
    """A job's folds. With `standardize`, each has its rows scaled by its training rows alone.

    Attributes:
        together: Whether one pool holds every fold.
    """

    def __init__(self, data: Data, folds: list[Fold], standardize: bool) -> None:
        self.data, self.folds, self.standardize = data, folds, standardize
        copied = sum(len(rows) for fold in folds for rows in fold) * data.X.shape[1]
        self.together = not standardize or len(folds) == 1 or copied <= _POOLED_VALUES
        self._lock = threading.Lock()
        self._latest: dict[int | None, Pool] = {}

    def __getitem__(self, fold: int) -> Pool:
        """The pool that holds a fold."""
        key = None if self.together else int(fold)
        with self._lock:
            if key not in self._latest:
                kept = list(self._latest.items())[-devices.cores() :]
                self._latest = dict(kept) | {key: self._pool(key)}
            return self._latest[key]

    def training(self, fold: int) -> tuple[np.ndarray, Any]:
        """A fold's training rows as its runs see them, and their label codes."""
        pool = self[fold]
        return pool.rows(pool.fold(fold).train)

    @functools.cached_property
    def scalings(self) -> np.ndarray:
        """`[folds, 2, features]`, each fold's offset and scale."""
        X, features = self.data.X, self.data.X.shape[1]
        if not self.standardize:
            return np.broadcast_to(np.array([[0.0], [1.0]]), (len(self.folds), 2, features))
        return np.array([offset_and_scale(X[_as_index(f.train)], True, True) for f in self.folds])

    def extent(self, fold: int) -> tuple[np.ndarray, np.ndarray]:
        """Each feature's least and greatest value, as a fold's runs see them."""
        offset, scale = self.scalings[fold]
        return (self.data.low - offset) / scale, (self.data.high - offset) / scale

    @functools.cached_property
    def center(self) -> np.ndarray:
        """`[features]`, a point in the midst of the rows. It has few digits, so sums stay exact."""
        rows = self.data.X[: self.data.given : max(1, self.data.given // 256)]
        rows = np.where(np.isnan(rows), self.data.low, rows).astype(float)
        step = np.ldexp(1.0, np.frexp(np.ptp(rows, axis=0))[1] - 5)
        center = np.round(np.median(rows, axis=0) / step) * step
        return (0 * center if self.standardize else center).astype(jnp.result_type(float))

    def _pool(self, only: int | None) -> Pool:
        data = self.data
        folds = dict(enumerate(self.folds)) if only is None else {only: self.folds[only]}
        if not self.standardize:
            return Pool.of([data.X], data.y, folds)
        parts, numbered, begin = [], {}, 0
        for number, fold in folds.items():
            (offset, scale), rows = self.scalings[number], np.concatenate(fold)
            parts.append(Rescaled(data.X[_as_index(rows)], offset, scale))
            numbered[number] = Fold(*np.split(begin + np.arange(len(rows)), [len(fold.train)]))
            begin += len(rows)
        every = np.concatenate([rows for fold in folds.values() for rows in fold])
        return Pool.of(parts, None if data.y is None else data.y[every], numbered)


def _as_index(rows: np.ndarray) -> slice | np.ndarray:
    """Row numbers, as a slice if they are unbroken, so that reading them copies nothing."""
    return slice(rows[0], rows[-1] + 1) if (np.diff(rows) == 1).all() else rows


def _padded(parts: Sequence[Table], least: int, dtype: Any) -> np.ndarray:
    """The parts one after another, then zeros up to `least` rows or to a round number."""
    count = sum(map(len, parts))
    # A doubling has eight sizes, so that an accelerator wastes little memory on a large table.
    step = 2 ** max((count - 1).bit_length() - (3 if count > 16 * least else 0), 0)
    return joined(parts, least if count <= least else count + -count % step, dtype)
