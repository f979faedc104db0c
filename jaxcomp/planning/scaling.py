"""Centring and standardising features, in float64 and before any cast."""

import functools

import numpy as np

from jaxcomp.core.large_tables import Table, by_column

#: The most rows that moments are taken from, and the fewest whose moments are evidence.
_SAMPLED, _FEWEST = 4096, 10


def offset_and_scale(rows: Table, center: bool, standardize: bool) -> tuple[np.ndarray, np.ndarray]:
    """Each column's offset and scale, from its finite cells. A constant column has scale 1."""
    if not isinstance(standardize, bool | np.bool_):
        raise ValueError(f"standardize must be True or False, not {standardize!r}")
    mean, count = np.zeros((2, rows.shape[1]))
    for slab in by_column(rows, float):
        # Working from a cell of each column keeps a constant column exactly constant.
        if not count.all():
            first = slab[np.isfinite(slab).argmax(axis=0), np.arange(len(mean))]
            mean = np.where(count > 0, mean, np.nan_to_num(first, posinf=0, neginf=0))
        offsets, known = _known(slab - mean)
        count += known
        mean += offsets.sum(axis=0) / np.maximum(count, 1)
    spread = np.zeros_like(mean)
    if standardize:
        lengths = (_lengths(_known(slab - mean)[0]) for slab in by_column(rows, float))
        spread = functools.reduce(np.hypot, lengths) / np.maximum(count, 1) ** 0.5
    return mean * center, np.where(spread > 0, spread, 1.0)


def _known(cells: np.ndarray) -> tuple[np.ndarray, np.ndarray | int]:
    """The cells with 0 for any that is not finite, and how many in each column are."""
    known = np.isfinite(cells)
    return (cells, len(cells)) if known.all() else (np.where(known, cells, 0), known.sum(axis=0))


def _lengths(cells: np.ndarray) -> np.ndarray:
    """Each column's length, even if its squares would overflow."""
    largest = np.abs(cells).max(axis=0)
    shares = cells / np.where(largest > 0, largest, 1)
    return largest * np.sqrt(np.einsum("rf,rf->f", shares, shares))


def moments(rows: Table) -> np.ndarray:
    """`[2, features]`, the mean and the spread of each column, from some thousands of the rows."""
    some = np.asarray(rows[:: 1 + len(rows) // _SAMPLED], float)
    count = np.where(np.isfinite(some).any(axis=0), _known(some)[1], np.nan)
    with np.errstate(all="ignore"):
        mean = _known(some)[0].sum(axis=0) / count
        return np.stack([mean, _lengths(_known(some - mean)[0]) / count**0.5])


def is_unscaled(rows: Table, raw: np.ndarray, scaled: np.ndarray) -> bool:
    """Whether the `moments` of rows are `raw`, within sampling error, and far from `scaled`."""
    mean, spread = moments(rows)
    usable = (raw[1] > 0) & (scaled[1] > 0) & np.isfinite(spread)
    if len(rows) < _FEWEST or not (spread[usable] > 0).any():
        return False

    def misfit(known: np.ndarray) -> float:
        center, size = known[:, usable]
        with np.errstate(all="ignore"):
            shift = np.mean(((mean[usable] - center) / size) ** 2)
            return shift + (np.log(np.mean((spread[usable] / size) ** 2)) / 2) ** 2

    tolerance = 0.05 + 5 / len(rows)
    return misfit(raw) < tolerance and misfit(scaled) > 10 * tolerance
