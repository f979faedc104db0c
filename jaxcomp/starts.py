"""Where the weights begin. Each start is `(rows, units, generator) -> [units, features]`."""

import heapq
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.random import Generator

from jaxcomp import checks
from jaxcomp.grid import Grid

_KMEANS_ROWS_PER_UNIT = 50
_KMEANS_ROWS = 20_000
_KMEANS_PASSES = 10
#: Passes end once no more than this share of the rows changes hands.
_KMEANS_SETTLED = 0.02
_TABLE_CELLS = 2**18
_PLANE_ROWS = 10_000


def samples(X: np.ndarray, units: int, rng: Generator) -> np.ndarray:
    """Rows chosen at random, all different while different rows last."""
    chosen: dict[bytes, int] = {}
    for row in rng.permutation(len(X)):
        chosen.setdefault((X[row] + 0).tobytes(), row)
        if len(chosen) == units:
            break
    return X[np.resize(list(chosen.values()), units)]


def kmeans(X: np.ndarray, units: int, rng: Generator) -> np.ndarray:
    """A few passes of Lloyd's algorithm, from k-means++ seeds (Arthur and Vassilvitskii 2007)."""
    wanted = np.clip(_KMEANS_ROWS_PER_UNIT * units, 1000, max(_KMEANS_ROWS, 4 * units))
    rows = _at_most(wanted, X, rng)
    mean = rows.mean(axis=0)
    rows -= mean
    lengths = np.einsum("ij,ij->i", rows, rows)
    seeds, gaps = [int(rng.integers(len(rows)))], np.full(len(rows), np.inf)
    for _ in range(units - 1):
        gaps = np.clip(lengths - 2 * (rows @ rows[seeds[-1]]) + lengths[seeds[-1]], 0, gaps)
        reach = np.cumsum(gaps)
        seeds.append(int(np.searchsorted(reach, rng.random() * reach[-1])))

    centres, owners = rows[seeds], np.full(len(rows), -1)
    size = max(1, _TABLE_CELLS // units)
    for _ in range(_KMEANS_PASSES):
        halves, before, sums = np.sum(centres**2, axis=1) / 2, owners.copy(), np.zeros_like(centres)
        for begin in range(0, len(rows), size):
            block = slice(begin, begin + size)
            owners[block] = (halves - rows[block] @ centres.T).argmin(axis=1)
            sums += (owners[block] == np.arange(units)[:, None]).astype(float) @ rows[block]
        counts = np.bincount(owners, minlength=units)[:, None]
        centres = np.where(counts > 0, sums / np.maximum(counts, 1), centres)
        if np.count_nonzero(before != owners) <= _KMEANS_SETTLED * len(rows):
            break
    return centres + mean


def uniform(X: np.ndarray, units: int, rng: Generator) -> np.ndarray:
    """Uniform in the box that holds the rows."""
    return rng.uniform(X.min(axis=0), X.max(axis=0), (units, X.shape[1]))


def sphere(X: np.ndarray, units: int, rng: Generator) -> np.ndarray:
    """Random vectors of length 1."""
    weights = rng.normal(size=(units, X.shape[1]))
    return weights / np.linalg.norm(weights, axis=1, keepdims=True)


def principal_plane(X: np.ndarray, grid: Grid, rng: Generator) -> np.ndarray:
    """The grid laid on the principal axes, longest side first, with the data's spread on each."""
    rows = _at_most(_PLANE_ROWS, X, rng)
    mean = rows.mean(axis=0)
    rows = rows - mean
    if len(rows) < rows.shape[1]:
        _, singular_values, axes = np.linalg.svd(rows, full_matrices=False)
        variances = singular_values**2
    else:
        variances, columns = np.linalg.eigh(rows.T @ rows)
        variances, axes = variances[::-1].clip(0), columns.T[::-1]
    axes = axes * np.sign(axes[np.arange(len(axes)), np.abs(axes).argmax(axis=1)])[:, None]
    places = grid.coordinates - grid.coordinates.mean(axis=0)
    spreads = places.std(axis=0)
    sides = np.argsort(-spreads, kind="stable")[: min(len(axes), np.count_nonzero(spreads))]
    scales = np.sqrt(variances[: len(sides)] / len(rows)) / spreads[sides]
    return mean + (places[:, sides] * scales) @ axes[: len(sides)]


STARTS: dict[str, Callable[..., np.ndarray]] = {
    "samples": samples,
    "kmeans": kmeans,
    "uniform": uniform,
    "sphere": sphere,
    "pca": principal_plane,
}


def allocate(units: Any, classes: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """`[classes]`, how many prototypes each class gets: at least one, and at most one a row.

    Args:
        units: A total, shared in proportion to the square root of each class's size; a mapping
            from each label to its count; or None for about four a class.
        classes: `[classes]` labels.
        sizes: `[classes]`, the training rows of each.
    """
    names = classes.tolist()
    if not sizes.all():
        raise ValueError(f"class {names[sizes.argmin()]!r} has too few rows to be in every fold")
    if isinstance(units, Mapping):
        return _as_asked(units, names, sizes)
    total = int(np.minimum(sizes, 4).sum()) if units is None else checks.count("units", units)
    if not len(names) <= total <= sizes.sum():
        raise ValueError(
            f"units must lie between the {len(names)} classes and the {sizes.sum()} training rows, "
            f"not {total}"
        )
    counts = np.ones(len(names), int)
    claims = sorted((1.5 / size**0.5, code) for code, size in enumerate(sizes) if size > 1)
    for _ in range(total - len(names)):
        _, code = heapq.heappop(claims)
        counts[code] += 1
        if counts[code] < sizes[code]:
            heapq.heappush(claims, ((counts[code] + 0.5) / sizes[code] ** 0.5, code))
    return counts


def _as_asked(units: Mapping[Any, int], names: list[Any], sizes: np.ndarray) -> np.ndarray:
    for label in units:
        if label not in names:
            raise ValueError(f"units names the label {label!r}, but the classes are {names}")
    for label, size in zip(names, sizes, strict=True):
        if label not in units:
            raise ValueError(f"units gives no count for class {label!r}")
        if checks.count(f"units[{label!r}]", units[label]) > size:
            raise ValueError(
                f"class {label!r} has {size} training rows, too few for {units[label]} prototypes"
            )
    return np.array([units[label] for label in names])


def _at_most(count: int, X: np.ndarray, rng: Generator) -> np.ndarray:
    """Up to `count` of the rows, in float64."""
    return (X if len(X) <= count else X[rng.choice(len(X), count, replace=False)]).astype(float)


def filled(X: np.ndarray) -> np.ndarray:
    """The rows with each gap filled by its column's mean, which is how a start sees them."""
    absent = np.isnan(X)
    if (empty := np.flatnonzero(absent.all(axis=0))).size:
        raise ValueError(f"column {empty[0]} of X has no values in a fold's training rows")
    return np.where(absent, np.nanmean(X, axis=0), X)
