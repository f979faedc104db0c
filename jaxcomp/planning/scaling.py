"""Centring and standardising features, in float64 and before any cast."""

import numpy as np

#: The most rows that moments are taken from, and the fewest whose moments are evidence.
_SAMPLED, _FEWEST = 4096, 10


def offset_and_scale(
    rows: np.ndarray, center: bool, standardize: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Each column's offset and scale, from its finite cells. A constant column has scale 1."""
    if not isinstance(standardize, bool | np.bool_):
        raise ValueError(f"standardize must be True or False, not {standardize!r}")
    known = np.isfinite(rows)
    count = np.maximum(known.sum(axis=0), 1)
    # Working from a cell of each column keeps a constant column exactly constant.
    anchor = np.nan_to_num(rows[known.argmax(axis=0), np.arange(rows.shape[1])], posinf=0, neginf=0)
    mean = anchor + np.sum(rows - anchor, axis=0, where=known) / count
    spread = np.hypot.reduce(rows - mean, where=known, initial=0) / count**0.5 if standardize else 0
    return mean * center, np.where(spread > 0, spread, np.ones_like(mean))


def moments(rows: np.ndarray) -> np.ndarray:
    """`[2, features]`, the mean and the spread of each column, from some thousands of the rows."""
    some = np.ma.masked_invalid(np.asarray(rows[:: 1 + len(rows) // _SAMPLED], float))
    with np.errstate(all="ignore"):
        return np.ma.stack([some.mean(axis=0), some.std(axis=0)]).filled(np.nan)


def is_unscaled(rows: np.ndarray, raw: np.ndarray, scaled: np.ndarray) -> bool:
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
