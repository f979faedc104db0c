"""Which of a sweep's settings can be told from the best."""

import math
from numbers import Real
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray
from scipy.special import stdtr, stdtrit

from jaxcomp.analysis import ranking

#: Curves that are shares of the held-out rows, so that a difference comes from whole rows.
_SHARES = ("accuracy", "balanced_accuracy", "topographic_error")
#: How many sweeps of equally good settings are simulated, and how many values are held at once.
_DRAWS, _AT_ONCE = 3999, 2**21


class _Repeats(NamedTuple):
    """The scores that count as repeats of an experiment.

    Attributes:
        values: `[settings, repeats]`.
        overlap: What their dependence adds to `1 / repeats` in the variance of their mean.
        rows: If each score is a share of some held-out rows, their mean number.
    """

    values: np.ndarray
    overlap: float = 0.0
    rows: float = math.inf

    def studentized(self, mean: np.ndarray, variance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The t and the standard error of each setting's differences from one of them.

        Among many settings, some have differences that agree over a few repeats by luck. So no
        variance is taken to be under the median one, nor under McNemar's for the rows that differ.
        Nor is it under a thousandth of the largest, so near copies are not told from each other.

        Args:
            mean, variance: `[..., settings]`, over the repeats.
        """
        size, others = np.abs(mean), np.sort(variance, axis=-1)[..., variance.shape[-1] > 1 :]
        least = np.maximum(np.median(others, axis=-1, keepdims=True), others[..., -1:] / 1000)
        least = np.maximum(least, size / self.rows)
        variance = np.where((size > 0) | (variance > 0), np.maximum(variance, least), 0)
        error = np.sqrt(variance * (1 / self.values.shape[1] + self.overlap))
        # A difference that never varies gives nothing to judge its size by.
        error[(error <= 1e-12 * size) & (size > 0)] = np.inf
        return np.divide(size, error, out=np.zeros_like(size), where=error > 0), error


def compare(
    results: xarray.Dataset,
    by: str | None = None,
    maximize: bool | None = None,
    level: float = 0.95,
) -> pd.DataFrame:
    """Each setting's paired difference from the best, with an interval and a p-value.

    Seeds are averaged within each of the n folds. If the n differences have variance s^2, their
    mean has variance `s^2 (1 / n + held-out rows / training rows)` (Nadeau and Bengio, 2003). With
    a sampler, the n seeds are the repeats, and it is `s^2 / n`. No s^2 is taken to be under the
    settings' median. Each t statistic is judged against the largest that would arise if all the
    settings were equally good and the best was luck.

    Args:
        results: What `sweep` returned with `folds` or a sampler, or a selection from it.
        by: As for `ranking`.
        maximize: As for `ranking`.
        level: The confidence of all the intervals together.

    Returns:
        `ranking`'s table, with the `difference` of each mean from the best's, its interval from
        `low` to `high`, `p`, and `worse`, which is whether p is under `1 - level`. A setting with a
        run that diverged is `worse` without a test, and its other four columns are NaN.

    Examples:
        >>> rates = {"learning_rate": [0.03, 1.5]}
        >>> results = jc.sweep(jc.LVQ1(), X, y, over=rates, folds=5, steps=200)
        >>> table = jc.compare(results)
        >>> print(table[["learning_rate", "worse"]])
           learning_rate  worse
        0           0.03  False
        1           1.50   True
    """
    if not isinstance(level, Real) or not 0.0 < float(level) < 1:
        raise ValueError(f"level must be between 0 and 1, such as 0.95, not {level!r}")
    found = ranking.scores(results, by, maximize)
    if not len(found.values):
        raise ValueError(f"none of these settings has the curve {found.by}")
    ranking.check_sound(found)
    sound = ~found.diverged.any(axis=(1, 2))
    repeats = _repeats(results, found.by, found.values[sound])

    # Settings with the very same scores count once.
    differences, which = np.unique(repeats.values - repeats.values[0], axis=0, return_inverse=True)
    repeats, difference = repeats._replace(values=differences), differences.mean(axis=1)
    t, error = repeats.studentized(difference, differences.var(axis=1, ddof=1))
    p, critical = _judged(t, repeats, 1 - level)

    tested = {
        "difference": difference,
        "low": difference - critical * error,
        "high": difference + critical * error,
        "p": p,
    }
    table = ranking.summary(found)
    if clashes := {*tested, "worse"} & set(table):
        raise ValueError(f"compare has its own column {min(clashes)!r}, so rename that field")
    for name, column in tested.items():
        table[name] = pd.Series(column[which], table.index[sound])
    table["worse"] = ~sound | (table["p"] < 1 - level)
    table.attrs |= {"level": level, "repeats": differences.shape[1]}
    return table


def check_curve(by: str) -> None:
    """Refuse a curve that no test on folds can judge."""
    if by.startswith("train_"):
        raise ValueError(
            f"{by} is measured on rows that the folds share, so it cannot be tested; "
            f"compare by {by.removeprefix('train_')}"
        )


def _repeats(results: xarray.Dataset, by: str, values: np.ndarray) -> _Repeats:
    """From `[settings, seeds, folds]` values."""
    if "fold" in results.dims and values.shape[2] > 1:
        check_curve(by)
        training, held_out = _fold_sizes(results)
        repeats = _Repeats(values.mean(axis=1), held_out / training)
        repeats = repeats._replace(rows=held_out) if by in _SHARES else repeats
    elif results.attrs.get("sampler") and not results.get("held_out_rows", np.zeros(1)).any():
        repeats = _Repeats(values[:, :, 0])
    else:
        raise ValueError(
            "compare needs two or more folds, or a sampler without valid: seeds on one set of rows "
            "do not show how scores would vary on other rows. Sweep with folds=5, or use ranking "
            "for the means alone"
        )
    measured = repeats.values[:, ~np.isnan(repeats.values).all(axis=0)]
    if not np.isfinite(measured).all():
        raise ValueError(f"{by} is not finite for some sound runs; select the other settings")
    if measured.shape[1] < 2:
        what = "folds" if repeats.overlap else "seeds"
        raise ValueError(f"compare needs {by} from two or more {what}, not {measured.shape[1]}")
    return repeats._replace(values=measured)


def _fold_sizes(results: xarray.Dataset) -> tuple[float, float]:
    """The mean numbers of rows that a fold has to train on, before any subset, and holds out."""
    if "row_rank" in results:
        rank, folds = results["row_rank"].values, results.sizes["fold"]
        return (rank >= 0).sum() / folds, (rank == -1).sum() / folds
    if "fold_of_row" in results:
        held_out = np.isin(results["fold_of_row"], results["fold"]).sum() / results.sizes["fold"]
        return results.sizes["row"] - held_out, held_out
    raise ValueError("compare needs the sizes of the folds, so keep the results' row_rank")


def _judged(t: np.ndarray, repeats: _Repeats, alpha: float) -> tuple[np.ndarray, float]:
    """The p-value of each t, and the t beyond which it is under alpha.

    Both are held between a single test's and Bonferroni's for all pairs, which makes them exact for
    two settings and lets p go below one over the number of draws.
    """
    settings, count = repeats.values.shape
    pairs = max(1, math.comb(settings, 2))
    luck = _largest_by_luck(repeats)
    as_large = 1 + _DRAWS - np.searchsorted(luck, t)
    single = 2 * stdtr(count - 1, -t)
    p = np.clip(as_large / (1 + _DRAWS), single, single * pairs)
    allowed = int(np.sum(np.arange(1, _DRAWS + 1) / (1 + _DRAWS) < alpha))
    critical = luck[-allowed] if allowed else np.inf
    return p, np.clip(critical, *-stdtrit(count - 1, [alpha / 2, alpha / 2 / pairs]))


def _largest_by_luck(repeats: _Repeats) -> np.ndarray:
    """`[draws]` in order, the largest t against the winner among equally good settings.

    There are two simulations, and the larger of their quantiles is kept. Both keep the scores'
    covariance, so settings that rise and fall together count as little more than one. Rotating the
    repeats at random is exact for Gaussian scores if all the settings are equal. Drawing from the
    residuals is only approximate, but is not misled by those settings that really are worse.
    """
    count = repeats.values.shape[1]
    inflation = (1 + count * repeats.overlap) ** 0.5
    means = repeats.values.mean(axis=1, keepdims=True)
    residuals = repeats.values - means
    directions, spreads, _ = np.linalg.svd(residuals / (count - 1) ** 0.5, full_matrices=False)
    # Without what overlap adds to their mean, the repeats are as if independent.
    independent = residuals + means / inflation

    def drawn(draws: int) -> tuple[np.ndarray, np.ndarray]:
        scores = (directions * spreads) @ random.standard_normal((draws, len(spreads), count))
        differences = scores[np.arange(draws), scores.mean(axis=2).argmax(axis=1), None] - scores
        return differences.mean(axis=2), differences.var(axis=2, ddof=1)

    def rotated(draws: int) -> tuple[np.ndarray, np.ndarray]:
        axes = random.standard_normal((draws, count))
        along = axes / np.linalg.norm(axes, axis=1, keepdims=True) @ independent.T
        winners, which = np.unique(along.argmax(axis=1), return_inverse=True)
        squares = np.sum((independent[winners, None] - independent) ** 2, axis=2)[which]
        gaps = along.max(axis=1, keepdims=True) - along
        return gaps / count**0.5, np.maximum(squares - gaps**2, 0) / (count - 1)

    random, block = np.random.default_rng(0), max(1, _AT_ONCE // residuals.size)
    largest = np.zeros((2, _DRAWS))
    for row, simulate in zip(largest, (drawn, rotated), strict=True):
        for begin in range(0, _DRAWS, block):
            mean, variance = simulate(min(block, _DRAWS - begin))
            t, _ = repeats.studentized(inflation * mean, variance)
            row[begin : begin + block] = t.max(axis=1)
    return np.sort(largest).max(axis=0)
