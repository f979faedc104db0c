"""Ways to lay out first weights. Each is `(rows, units, generators) -> [seeds, units, features]`.

A seed's weights are the same, to the bit, whichever other seeds are made with it.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.random import Generator

from jaxcomp.core.eigen import principal_axes
from jaxcomp.grid import Grid

_KMEANS_ROWS_PER_UNIT = 50
_KMEANS_ROWS = 20_000
_KMEANS_PASSES = 10
#: Passes end once no more than this share of the rows changes hands.
_KMEANS_SETTLED = 0.02
_TABLE_CELLS = 2**18
_PLANE_ROWS = 10_000


def _seed_by_seed(make: Callable[..., np.ndarray]) -> Callable[..., np.ndarray]:
    """A method, from one that takes a single generator."""

    @functools.wraps(make)
    def method(X: np.ndarray, units: Any, rngs: Sequence[Generator]) -> np.ndarray:
        return np.stack([make(X, units, rng) for rng in rngs])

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


def kmeans(X: np.ndarray, units: int, rngs: Sequence[Generator]) -> np.ndarray:
    """A few passes of Lloyd's algorithm, from k-means++ seeds (Arthur and Vassilvitskii 2007)."""
    wanted = int(np.clip(_KMEANS_ROWS_PER_UNIT * units, 1000, max(_KMEANS_ROWS, 4 * units)))
    size = max(1, _TABLE_CELLS // (min(wanted, len(X)) * max(units, X.shape[1])))
    found = []
    for batch in (rngs[begin : begin + size] for begin in range(0, len(rngs), size)):
        # Where no rows are left out, one table serves every seed.
        rows = np.stack([_at_most(wanted, X, r) for r in batch[: None if wanted < len(X) else 1]])
        mean = rows.mean(axis=1, keepdims=True)
        rows -= mean
        found.append(_lloyd(rows, _spread_rows(rows, units, batch)) + mean)
    return np.concatenate(found)


def _spread_rows(rows: np.ndarray, units: int, rngs: Sequence[Generator]) -> np.ndarray:
    """k-means++: each next row is drawn by its squared distance from those before it."""
    each, shape = np.arange(len(rngs)), (len(rngs), rows.shape[1])
    lengths = np.broadcast_to(np.einsum("sij,sij->si", rows, rows), shape)
    rows, gaps = np.broadcast_to(rows, (*shape, rows.shape[2])), np.full(shape, np.inf)
    chosen = [np.array([rng.integers(shape[1]) for rng in rngs])]
    for draws in np.transpose([rng.random(units - 1) for rng in rngs]):
        products = (rows @ rows[each, chosen[-1], :, None])[:, :, 0]
        gaps = np.clip(lengths - 2 * products + lengths[each, chosen[-1], None], 0, gaps)
        reach = np.cumsum(gaps, axis=1)
        chosen.append((reach < (draws * reach[:, -1])[:, None]).sum(axis=1))
    return rows[each[:, None], np.transpose(chosen)]


def _lloyd(rows: np.ndarray, centers: np.ndarray) -> np.ndarray:
    """Move `[seeds, units, features]` centers to the means of their rows, until they settle."""
    (seeds, units, _), count = centers.shape, rows.shape[1]
    moving, owners = np.arange(seeds), np.full((seeds, count), -1)
    size = max(1, _TABLE_CELLS // units)
    for _ in range(_KMEANS_PASSES):
        now, before = centers[moving], owners.copy()
        halves, sums = np.sum(now**2, axis=2)[:, None] / 2, np.zeros_like(now)
        for begin in range(0, count, size):
            block = slice(begin, begin + size)
            owners[:, block] = (halves - rows[:, block] @ now.mT).argmin(axis=2)
            sums += (owners[:, None, block] == np.arange(units)[:, None]).astype(float) @ rows[
                :, block
            ]
        places = owners + units * np.arange(len(now))[:, None]
        counts = np.bincount(places.ravel(), minlength=units * len(now)).reshape(-1, units, 1)
        centers[moving] = np.where(counts > 0, sums / np.maximum(counts, 1), now)
        unsettled = (before != owners).sum(axis=1) > _KMEANS_SETTLED * count
        if not unsettled.any():
            break
        moving, owners = moving[unsettled], owners[unsettled]
        rows = rows[unsettled] if len(rows) > 1 else rows
    return centers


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
    "pca": principal_plane,
}


def _at_most(count: int, X: np.ndarray, rng: Generator) -> np.ndarray:
    """Up to `count` of the rows, in float64."""
    return (X if len(X) <= count else X[rng.choice(len(X), count, replace=False)]).astype(float)
