"""Ways to lay out first weights, for many seeds at once.

Each is `(table, groups of its rows, generators) -> [seeds, units, features]`.
"""

import functools
from collections.abc import Callable, Sequence

import numpy as np
from numpy.random import Generator

from jaxcomp.core.eigen import principal_axes
from jaxcomp.grid import Grid
from jaxcomp.planning.kmeans import Group, kmeans

_PLANE_ROWS = 10_000


def _seed_by_seed(make: Callable[..., np.ndarray]) -> Callable[..., np.ndarray]:
    """A method, from one that takes a single group's rows and a single generator."""

    @functools.wraps(make)
    def method(X: np.ndarray, groups: Sequence[Group], rngs: Sequence[Generator]) -> np.ndarray:
        tables = ((X if len(rows) == len(X) else X[rows], units) for rows, units in groups)
        return np.concatenate([[make(*table, rng) for rng in rngs] for table in tables], axis=1)

    return method


@_seed_by_seed
def samples(X: np.ndarray, units: int, rng: Generator) -> np.ndarray:
    """Rows chosen at random, all different while different rows last."""
    chosen: dict[bytes, int] = {}
    for row in rng.permutation(len(X)):
        chosen.setdefault((X[row] + 0).tobytes(), row)
        if len(chosen) == units:
            break
    return X[np.resize(list(chosen.values()), units)]


@_seed_by_seed
def uniform(X: np.ndarray, units: int, rng: Generator) -> np.ndarray:
    """Uniform in the box that holds the rows."""
    return rng.uniform(X.min(axis=0), X.max(axis=0), (units, X.shape[1]))


@_seed_by_seed
def sphere(X: np.ndarray, units: int, rng: Generator) -> np.ndarray:
    """Random vectors of length 1."""
    weights = rng.normal(size=(units, X.shape[1]))
    return weights / np.linalg.norm(weights, axis=1, keepdims=True)


def principal_plane(X: np.ndarray, grid: Grid, rngs: Sequence[Generator]) -> np.ndarray:
    """The grid laid on the principal axes, longest side first, with the data's spread on each."""
    different = rngs if len(X) > _PLANE_ROWS else rngs[:1]
    planes = np.stack([_plane(_at_most(_PLANE_ROWS, X, rng), grid) for rng in different])
    return np.broadcast_to(planes, (len(rngs), *planes.shape[1:]))


def _plane(rows: np.ndarray, grid: Grid) -> np.ndarray:
    mean = rows.mean(axis=0)
    variances, axes = principal_axes(rows - mean)
    axes = axes * np.sign(axes[np.arange(len(axes)), np.abs(axes).argmax(axis=1)])[:, None]
    places = grid.coordinates - grid.coordinates.mean(axis=0)
    spreads = places.std(axis=0)
    sides = np.argsort(-spreads, kind="stable")[: min(len(axes), np.count_nonzero(spreads))]
    scales = np.sqrt(variances[: len(sides)]) / spreads[sides]
    return mean + (places[:, sides] * scales) @ axes[: len(sides)]


METHODS: dict[str, Callable[..., np.ndarray]] = {
    "samples": samples,
    "kmeans": kmeans,
    "uniform": uniform,
    "sphere": sphere,
}


def _at_most(count: int, X: np.ndarray, rng: Generator) -> np.ndarray:
    """Up to `count` of the rows, in float64."""
    return (X if len(X) <= count else X[rng.choice(len(X), count, replace=False)]).astype(float)
