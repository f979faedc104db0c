"""k-means starts in bulk: k-means++ (Arthur and Vassilvitskii 2007), then a few Lloyd passes.

One statement of the method serves NumPy and a GPU. Ties go to the lowest center, not by rounding,
so a seed's start depends neither on the device nor on what is made beside it.
"""

import contextlib
from collections.abc import Sequence
from types import ModuleType
from typing import Any, NamedTuple

import jax
import numpy as np
from numpy.random import Generator

from jaxcomp.core import devices, xla

_ROWS_PER_UNIT, _FEWEST_ROWS, _MOST_ROWS = 50, 1000, 20_000
_PASSES = 10
#: Passes end once no more than this share of the rows changes hands.
_SETTLED = 0.02
#: Squared distances this close, as a share of the rows' variance, are tied.
_TIE = 1e-13
#: The most values in one table.
_CPU_CELLS, _GPU_CELLS = 2**17, 2**26

#: The numbers of some rows of a table, and how many units they get.
Group = tuple[np.ndarray, int]


class _Task(NamedTuple):
    """One seed's clustering of one group, with all its random numbers drawn."""

    rows: np.ndarray
    first: int
    draws: np.ndarray  # [units - 1], uniform on [0, 1)


class _Batch(NamedTuple):
    """Tasks filled out to one size. Every array has a leading axis of tasks."""

    rows: Any  # [rows, features], centered, and 0 where not real
    real: Any  # [rows]
    lengths: Any  # [rows], squared
    mean: Any  # [1, features]
    tie: Any  # [1]


def kmeans(X: np.ndarray, groups: Sequence[Group], rngs: Sequence[Generator]) -> np.ndarray:
    """`[seeds, units, features]`, the centers of each group in turn."""
    tasks = [_draw(*group, rng) for group in groups for rng in rngs]
    # The work is in float64, which a TPU lacks.
    place = contextlib.nullcontext() if devices.current().platform == "gpu" else devices.host()
    with place, jax.enable_x64(True):
        # A GPU takes all groups at once. On a CPU, filling them out to one size would not pay.
        span = len(rngs) if devices.on_cpu() else len(tasks)
        found = [c for at in range(0, len(tasks), span) for c in _solve(X, tasks[at : at + span])]
    by_group = [found[at : at + len(rngs)] for at in range(0, len(found), len(rngs))]
    return np.concatenate(by_group, axis=1)


def _draw(rows: np.ndarray, units: int, rng: Generator) -> _Task:
    wanted = min(max(_ROWS_PER_UNIT * units, _FEWEST_ROWS), max(_MOST_ROWS, 4 * units))
    if len(rows) > wanted:
        rows = rows[rng.choice(len(rows), wanted, replace=False)]
    return _Task(rows, int(rng.integers(len(rows))), rng.random(units - 1))


def _solve(X: np.ndarray, tasks: Sequence[_Task]) -> list[np.ndarray]:
    """Each task's `[units, features]` centers."""
    sizes, units = np.array([(len(task.rows), len(task.draws) + 1) for task in tasks]).T
    length, cells = sizes.max(), _CPU_CELLS
    if not devices.on_cpu():  # Folds differ by a row or two, and should compile just once.
        length, cells = length + -length % 64, _GPU_CELLS
        X = jax.device_put(np.pad(X, ((0, -len(X) % 4096), (0, 0))))
    numbers, draws = (
        np.zeros((len(tasks), length), np.int32),
        np.zeros((len(tasks), units.max() - 1)),
    )
    for place, task in enumerate(tasks):
        numbers[place, : len(task.rows)], draws[place, : len(task.draws)] = task.rows, task.draws
    firsts = np.array([task.first for task in tasks])

    most = max(1, cells // (length * max(units.max(), X.shape[1])))
    found: list[np.ndarray] = []
    for some in np.array_split(np.arange(len(tasks)), -(-len(tasks) // most)):
        batch = _gathered(X, numbers[some], sizes[some])
        centers = _spread(batch, firsts[some], draws[some])
        found += list(_lloyd(batch, centers, units[some], max(1, cells // units.max())))
    return [centers[:count] for centers, count in zip(found, units, strict=True)]


@xla.numpy_on_cpu
def _gathered(xp: ModuleType, X: Any, numbers: Any, sizes: Any) -> _Batch:
    real = xp.arange(numbers.shape[1])[None] < sizes[:, None]
    rows = X[numbers].astype(float)
    mean = real[:, None].astype(float) @ rows / sizes[:, None, None]
    rows = (rows - mean) * real[:, :, None]
    lengths = xp.einsum("trf,trf->tr", rows, rows)
    return _Batch(rows, real, lengths, mean, _TIE * (lengths.sum(axis=1) / sizes)[:, None])


def _spread(batch: _Batch, first: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """`[tasks, units, features]` rows, each drawn by its squared distance from those before it."""
    row, gaps, centers = first, np.full(batch.real.shape, np.inf), []
    for draw in (*draws.T, np.zeros(len(first))):
        center, gaps, row = _next_row(batch, row, gaps, draw)
        centers.append(center)
    return np.stack(jax.device_get(centers), axis=1)


@xla.numpy_on_cpu
def _next_row(xp: ModuleType, batch: _Batch, row: Any, gaps: Any, draw: Any) -> Any:
    chosen = xp.arange(len(row)), row
    center = batch.rows[chosen]
    squares = batch.lengths - 2 * (batch.rows @ center[:, :, None])[:, :, 0]
    gaps = xp.minimum(gaps, squares + batch.lengths[chosen][:, None])
    reach = xp.cumsum(gaps * (batch.real & (gaps > batch.tie)), axis=1)
    return center, gaps, (reach < draw[:, None] * reach[:, -1:]).sum(axis=1)


def _lloyd(batch: _Batch, centers: Any, units: np.ndarray, block: int) -> np.ndarray:
    """Move the centers to the means of their rows, `block` rows at a time, until they settle."""
    starts = range(0, batch.real.shape[1], block)
    blocks = [(batch.rows[:, at : at + block], batch.real[:, at : at + block]) for at in starts]
    owners, moving = [np.full(real.shape, -1) for _, real in blocks], np.ones(len(units), bool)
    for _ in range(_PASSES):
        tallies = []
        for number, (rows, real) in enumerate(blocks):
            owners[number], *tally = _assign(rows, real, owners[number], centers, units, batch.tie)
            tallies.append(tally)
        centers, moving = _recenter(tallies, centers, moving, batch.real)
        if not np.asarray(moving).any():
            break
    return np.asarray(centers) + np.asarray(batch.mean)


@xla.numpy_on_cpu
def _assign(
    xp: ModuleType, rows: Any, real: Any, before: Any, centers: Any, units: Any, tie: Any
) -> Any:
    """Each row's nearest center; how many changed; and each center's count and sum of rows."""
    index = xp.arange(centers.shape[1])
    halves = xp.sum(centers**2, axis=2) / 2 + tie * index[None]
    halves = xp.where(index[None] < units[:, None], halves, xp.inf)
    owners = xp.where(real, (halves[:, None] - rows @ centers.mT).argmin(axis=2), -1)
    owned = (owners[:, None] == index[None, :, None]).astype(float)
    return owners, (owners != before).sum(axis=1), owned.sum(axis=2, keepdims=True), owned @ rows


@xla.numpy_on_cpu
def _recenter(xp: ModuleType, tallies: Any, centers: Any, moving: Any, real: Any) -> Any:
    changed, counts, sums = map(sum, zip(*tallies, strict=True))
    centers = xp.where(moving[:, None, None] & (counts > 0), sums / xp.maximum(counts, 1), centers)
    return centers, moving & (changed > _SETTLED * real.sum(axis=1))
