"""From a row's distance to each class, to the chance that it belongs there.

With d the squared distance to a class's nearest unit, the class has odds of `exp(-b d^p / p)`. As p
falls to 0 they become `d^-b`, so that only ratios of distances count; at 1 only differences do.
Odds fall with d, so the nearest class is always the likeliest. One statement of the method serves
NumPy and compiled curves.
"""

from types import ModuleType
from typing import Any

import numpy as np

#: The power p, the unit of d, and b by the nearest class: `[classes]`, or one for all.
Calibration = tuple[Any, Any, Any]

#: Odds of `1 / d`, for a model that has not been calibrated.
BY_RATIO: Calibration = 0.0, 1.0, np.ones(1)
#: A calibration reads at most this many rows.
MOST_ROWS = 4096
_JITTER = np.random.default_rng(0).integers(2**30, size=MOST_ROWS, dtype=np.int32)

_POWERS = 0.0, 0.5, 1.0
#: log b is found within this far of 0, by so many halvings.
_REACH, _HALVINGS = 8.0, 11


def chances(xp: ModuleType, d: Any, calibration: Calibration) -> Any:
    """`[rows, classes]` probabilities, from as many squared distances."""
    power, unit, sharpness = calibration
    b = xp.broadcast_to(sharpness, d.shape[1:])[d.argmin(axis=1)]
    odds = xp.exp(-b[:, None] * _lags(xp, d / unit, power))
    return odds / odds.sum(axis=1, keepdims=True)


def chosen(xp: ModuleType, rows: Any, room: int) -> Any:
    """The numbers of the rows to read, of which any from `rows` on are to be passed over.

    There is one at random from each stretch, since labels may alternate. `room` is at least `rows`.
    """
    jitter, stretch = xp.asarray(_JITTER[:room]), -(-rows // MOST_ROWS)
    return xp.arange(len(jitter), dtype=jitter.dtype) * stretch + jitter % stretch


def fitted(xp: ModuleType, d: Any, y: Any, weight: Any) -> Calibration:
    """The calibration under which the `[rows]` label codes are likeliest.

    Each class counts one more row that is right and one that is wrong, as in Platt (1999), so that
    a model with no errors is still not certain.
    """
    classes, weight = xp.arange(d.shape[1])[None], weight * (y >= 0)
    nearest = (d.argmin(axis=1)[:, None] == classes).astype(d.dtype)
    middle = xp.sort(xp.where(weight > 0, d.mean(axis=1), xp.inf))[(weight > 0).sum() // 2]
    unit, powers = xp.where(middle > 0, middle, 1), xp.asarray(_POWERS, d.dtype)
    lags = _lags(xp, (d / unit)[None], powers[:, None, None])
    doubt = (1 / (nearest @ (weight @ nearest) + 2))[:, None]
    targets = xp.where(y[:, None] == classes, 1 - doubt, doubt / max(d.shape[1] - 1, 1))
    wanted = xp.sum(lags * targets[None], axis=2)

    def odds_at(log_b: Any) -> tuple[Any, Any]:
        b = xp.exp(log_b) @ nearest.T
        return b, xp.exp(-b[..., None] * lags)

    # The loss is convex in b, and is least where the mean lag is what the labels show.
    log_b = xp.zeros((len(powers), d.shape[1]), d.dtype)
    for halving in range(1, _HALVINGS + 1):
        odds = odds_at(log_b)[1]
        expected = xp.sum(odds * lags, axis=2) / odds.sum(axis=2)
        log_b += xp.sign(((expected - wanted) * weight[None]) @ nearest) * _REACH / 2**halving
    b, odds = odds_at(log_b)
    best = ((b * wanted + xp.log(odds.sum(axis=2))) @ weight).argmin()
    return powers[best], unit, xp.exp(log_b[best])


def _lags(xp: ModuleType, d: Any, power: Any) -> Any:
    """How far each class is behind the nearest, in `d^p / p`."""
    d = xp.clip(d, 1e-30, 1e30)
    curved = xp.where(power > 0, d**power / xp.where(power > 0, power, 1), xp.log(d))
    return curved - curved.min(axis=-1, keepdims=True)
