"""k-means starts in bulk: k-means++ (Arthur and Vassilvitskii 2007), then a few Lloyd passes.

One statement of the method serves NumPy and a GPU. Ties go to the lowest center, not by rounding,
so a seed's start depends neither on the device nor on what is made beside it.
"""

import collections
import contextlib
from collections.abc import Sequence
from types import ModuleType
from typing import Any, NamedTuple

import jax
import numpy as np
from numpy.random import Generator

from jaxcomp.core import compiling, devices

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
#: One start's groups, and the generator that serves them in turn.
Job = tuple[Sequence[Group], Generator]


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
    far: Any  # [rows], infinite
    nobody: Any  # [rows], -1
    units: Any
    mean: Any  # [1, features]
    tie: Any  # [1]


def kmeans(X: np.ndarray, jobs: Sequence[Job], passes: int = _PASSES) -> np.ndarray:
    """`[jobs, units, features]`, the centers of each of a job's groups in turn."""
    tasks = [_draw(*group, rng) for groups, rng in jobs for group in groups]
    found: dict[int, np.ndarray] = {}
    # The work is in float64, which a TPU lacks.
    place = contextlib.nullcontext() if devices.current().platform == "gpu" else devices.host()
    with place, jax.enable_x64(True):
        # A GPU takes all tasks at once. On a CPU, filling them out to one size would not pay.
        by_size, apart = collections.defaultdict(list), devices.on_cpu()
        for number, task in enumerate(tasks):
            by_size[apart and (len(task.rows), len(task.draws))].append(number)
        for numbers in by_size.values():
            found |= zip(numbers, _solve(X, [tasks[n] for n in numbers], passes), strict=True)
    centers = np.concatenate([found[number] for number in range(len(tasks))])
    return centers.reshape(len(jobs), -1, X.shape[1])


def _draw(rows: np.ndarray, units: int, rng: Generator) -> _Task:
    wanted = min(max(_ROWS_PER_UNIT * units, _FEWEST_ROWS), max(_MOST_ROWS, 4 * units))
    if len(rows) > wanted:
        rows = rows[rng.choice(len(rows), wanted, replace=False)]
    return _Task(rows, int(rng.integers(len(rows))), rng.random(units - 1))


def _solve(X: np.ndarray, tasks: Sequence[_Task], passes: int) -> list[np.ndarray]:
    """Each task's `[units, features]` centers."""
    sizes, units = np.array([(len(task.rows), len(task.draws) + 1) for task in tasks]).T
    cells, length = _CPU_CELLS if devices.on_cpu() else _GPU_CELLS, sizes.max()
    most = max(1, cells // (length * max(units.max(), X.shape[1])))
    table, found = X if devices.on_cpu() else jax.device_put(X), []
    for some in np.array_split(np.arange(len(tasks)), -(-len(tasks) // most)):
        these = [tasks[number] for number in some.tolist()]
        numbers = np.zeros((len(some), length), np.int32)
        draws = np.zeros((units.max(), len(some)))
        for place, (rows, _, own) in enumerate(these):
            numbers[place, : len(rows)], draws[: len(own), place] = rows, own
        batch = _gathered(table, numbers, sizes[some], units[some])
        centers = _spread(batch, np.array([task.first for task in these]), draws)
        found += list(_lloyd(batch, centers, max(1, cells // units.max()), passes))
    return [centers[:count] for centers, count in zip(found, units, strict=True)]


@compiling.numpy_on_cpu
def _gathered(xp: ModuleType, X: Any, numbers: Any, sizes: Any, units: Any) -> _Batch:
    real = xp.arange(numbers.shape[1])[None] < sizes[:, None]
    rows = X[numbers].astype(float)
    mean = real[:, None].astype(float) @ rows / sizes[:, None, None]
    rows = (rows - mean) * real[:, :, None]
    lengths = xp.einsum("trf,trf->tr", rows, rows)
    far, nobody = xp.full(real.shape, xp.inf, float), xp.full(real.shape, -1, int)
    tie = _TIE * (lengths.sum(axis=1) / sizes)[:, None]
    return _Batch(rows, real, lengths, far, nobody, units, mean, tie)


def _spread(batch: _Batch, first: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """`[tasks, units, features]` rows, each drawn by its squared distance from those before it."""
    row, gaps, centers = first, batch.far, []
    for draw in draws:
        center, gaps, row = _next_row(batch, row, gaps, draw)
        centers.append(center)
    return np.stack(jax.device_get(centers), axis=1)


@compiling.numpy_on_cpu
def _next_row(xp: ModuleType, batch: _Batch, row: Any, gaps: Any, draw: Any) -> Any:
    chosen = xp.arange(len(row)), row
    center = batch.rows[chosen]
    squares = batch.lengths - 2 * (batch.rows @ center[:, :, None])[:, :, 0]
    gaps = xp.minimum(gaps, squares + batch.lengths[chosen][:, None])
    reach = xp.cumsum(gaps * (batch.real & (gaps > batch.tie)), axis=1)
    return center, gaps, (reach < draw[:, None] * reach[:, -1:]).sum(axis=1)


def _lloyd(batch: _Batch, centers: Any, block: int, passes: int) -> np.ndarray:
    """Move the centers to the means of their rows, `block` rows at a time, until they settle."""
    starts = range(0, batch.real.shape[1], block)
    blocks = [(batch.rows[:, at : at + block], batch.real[:, at : at + block]) for at in starts]
    owners, moving = (
        [batch.nobody[:, at : at + block] for at in starts],
        np.ones(len(centers), bool),
    )
    for _ in range(passes):
        tallies = []
        for number, (rows, real) in enumerate(blocks):
            owners[number], *tally = _assign(
                rows, real, owners[number], centers, batch.units, batch.tie
            )
            tallies.append(tally)
        centers, moving = _recenter(tallies, centers, moving, batch.real)
        if not np.asarray(moving).any():
            break
    return np.asarray(centers) + np.asarray(batch.mean)


@compiling.numpy_on_cpu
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


@compiling.numpy_on_cpu
def _recenter(xp: ModuleType, tallies: Any, centers: Any, moving: Any, real: Any) -> Any:
    changed, counts, sums = map(sum, zip(*tallies, strict=True))
    centers = xp.where(moving[:, None, None] & (counts > 0), sums / xp.maximum(counts, 1), centers)
    return centers, moving & (changed > _SETTLED * real.sum(axis=1))
