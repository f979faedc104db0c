"""Ways to lay out first weights. Each is `(table, jobs) -> [jobs, units, features]`."""

import functools
from collections.abc import Callable, Sequence

import numpy as np
from numpy.random import Generator

from jaxcomp.core.eigen import leading_axes
from jaxcomp.grid import Grid
from jaxcomp.planning.kmeans import Job, kmeans

_PLANE_ROWS = 10_000


def _group_by_group(make: Callable[..., np.ndarray]) -> Callable[..., np.ndarray]:
    """A method, from one that takes a single group of rows and a generator."""

    @functools.wraps(make)
    def method(X: np.ndarray, jobs: Sequence[Job]) -> np.ndarray:
        return np.stack(
            [np.concatenate([make(X, *g, rng) for g in groups]) for groups, rng in jobs]
        )

    return method


@_group_by_group
def samples(X: np.ndarray, rows: np.ndarray, units: int, rng: Generator) -> np.ndarray:
    """Rows chosen at random, all different while different rows last."""
    chosen: dict[bytes, int] = {}
    for row in rng.permutation(rows):
        chosen.setdefault((X[row] + 0).tobytes(), row)
        if len(chosen) == units:
            break
    return X[np.resize(list(chosen.values()), units)]


@_group_by_group
def uniform(X: np.ndarray, rows: np.ndarray, units: int, rng: Generator) -> np.ndarray:
    """Uniform in the box that holds the rows."""
    table = X[rows]
    return rng.uniform(table.min(axis=0), table.max(axis=0), (units, X.shape[1]))


@_group_by_group
def sphere(X: np.ndarray, rows: np.ndarray, units: int, rng: Generator) -> np.ndarray:
    """Random vectors of length 1."""
    weights = rng.normal(size=(units, X.shape[1]))
    return weights / np.linalg.norm(weights, axis=1, keepdims=True)


def principal_plane(X: np.ndarray, jobs: Sequence[Job], grid: Grid) -> np.ndarray:
    """The grid laid on the principal axes, longest side first, with the data's spread on each."""
    planes, whole = [], {}
    for ((rows, _),), rng in jobs:
        if len(rows) > _PLANE_ROWS:
            planes.append(_plane(X[rows[rng.choice(len(rows), _PLANE_ROWS, replace=False)]], grid))
            continue
        if (key := rows.tobytes()) not in whole:  # No row is left out, so the seed plays no part.
            whole[key] = _plane(X[rows], grid)
        planes.append(whole[key])
    return np.stack(planes)


def _plane(rows: np.ndarray, grid: Grid) -> np.ndarray:
    mean = rows.mean(axis=0, dtype=float)
    variances, axes = leading_axes(rows - mean, len(grid.axes))
    axes = axes * np.sign(axes[np.arange(len(axes)), np.abs(axes).argmax(axis=1)])[:, None]
    places = grid.coordinates - grid.coordinates.mean(axis=0)
    spreads = places.std(axis=0)
    sides = np.argsort(-spreads, kind="stable")[: min(len(axes), np.count_nonzero(spreads))]
    scales = np.sqrt(variances[: len(sides)]) / spreads[sides]
    return mean + (places[:, sides] * scales) @ axes[: len(sides)]


METHODS: dict[str, Callable[..., np.ndarray]] = {
    "samples": samples,
    "kmeans": kmeans,
    "kmeans++": functools.partial(kmeans, passes=0),
    "uniform": uniform,
    "sphere": sphere,
}
