"""Centring and standardising features, in float64 and before any cast."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxcomp.core.large_tables import Table, by_column, slabs
from jaxcomp.planning.layers import Layer

#: The most rows that moments are taken from, and the fewest whose moments are evidence.
_SAMPLED, _FEWEST = 4096, 10


def offset_and_scale(
    rows: Table,
    center: bool,
    standardize: bool,
    weight: np.ndarray | None = None,
    blocks: Sequence[list[int]] = (),
    layers: Sequence[Layer] = (),
) -> tuple[np.ndarray, np.ndarray]:
    """Each column's offset and scale, from its finite cells.

    A constant column has the scale 1. One with no values has the offset NaN, so that whatever later
    rows hold there is a gap too.

    Args:
        weight: `[rows]`, how much each counts. All are above 0.
        blocks: Groups of columns that are standardized as one, to a variance of 1 between them.
        layers: Groups that are then scaled to their shares of the total variance.
    """
    if not isinstance(standardize, bool | np.bool_):
        raise ValueError(f"standardize must be True or False, not {standardize!r}")
    mean, spread = _mean_and_spread(rows, weight, standardize or bool(layers))
    scale = spread * standardize
    for block in blocks:
        scale[block] = np.linalg.norm(scale[block])
    scale = np.where(scale > 0, scale, 1.0)
    for features, share in layers:
        length = _lengths((spread / scale)[features, None])[0]
        scale[features] *= (length or 1) / (share * len(scale)) ** 0.5
    return mean * center, scale


def _mean_and_spread(rows: Table, weight: Any, spread_too: bool) -> tuple[np.ndarray, np.ndarray]:
    def weighted(cells: np.ndarray, some: slice, power: float = 1) -> np.ndarray:
        return cells if weight is None else cells * weight[some, None] ** power

    (mean, count), seen = np.zeros((2, rows.shape[1])), np.zeros(rows.shape[1], bool)
    for some, slab in zip(slabs(rows), by_column(rows, float), strict=True):
        # Working from a cell of each column keeps a constant column exactly constant.
        if not count.all():
            first = slab[np.isfinite(slab).argmax(axis=0), np.arange(len(mean))]
            mean = np.where(count > 0, mean, np.nan_to_num(first, posinf=0, neginf=0))
            seen |= ~np.isnan(slab).all(axis=0)
        offsets, known = _known(slab - mean)
        count += known if weight is None else weight[some] @ np.isfinite(slab)
        mean += weighted(offsets, some).sum(axis=0) / np.where(count > 0, count, 1)
    spread = np.zeros_like(mean)
    if spread_too:
        each = zip(slabs(rows), by_column(rows, float), strict=True)
        lengths = (_lengths(weighted(_known(slab - mean)[0], some, 0.5)) for some, slab in each)
        spread = functools.reduce(np.hypot, lengths) / np.where(count > 0, count, 1) ** 0.5
    return np.where(seen, mean, np.nan), spread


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
