"""Centring and standardising features, in float64 and before any cast."""

import numpy as np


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
