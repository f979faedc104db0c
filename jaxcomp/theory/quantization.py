"""What winner-take-all and neural gas should reach. Distortion is `D = <|x - w_c|^2>`."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import solve_banded
from scipy.stats import norm

from jaxcomp.core import checks

#: A probability density of one variable, up to a constant factor. It works on arrays.
Density = Callable[[np.ndarray], np.ndarray]

_NEWTON_STEPS = 12
#: Past this many levels, rounding in the narrowest cells spoils the solution.
_MOST_LEVELS = 4096
#: The Gaussian has no mass beyond this in float64, and unlike infinity it can be multiplied by 0.
_FAR = 40.0


class Quantizer(NamedTuple):
    """A quantiser of one variable, as `lloyd_max` returns it.

    Attributes:
        levels: `[units]`, the values to which samples are rounded, in rising order.
        distortion: The mean squared distance from a sample to its nearest level.

    Examples:
        >>> levels, distortion = jc.theory.quantization.lloyd_max(2)
        >>> levels.round(3).tolist(), round(distortion, 3)
        ([-0.798, 0.798], 0.363)
    """

    levels: np.ndarray
    distortion: float


def lloyd_max(units: int) -> Quantizer:
    """The quantiser of a unit Gaussian that has the least distortion (Lloyd 1957, Max 1960).

    Each level is the mean of its cell. Newton's method solves that condition.

    Args:
        units: The number of levels, at most 4,096.

    Examples:
        >>> jc.theory.quantization.lloyd_max(4).levels.round(3).tolist()
        [-1.51, -0.453, 0.453, 1.51]
    """
    if checks.count("units", units) > _MOST_LEVELS:
        raise ValueError(f"units must be at most {_MOST_LEVELS:,}, not {units:,}")
    levels = 3**0.5 * norm.ppf((np.arange(units) + 0.5) / units)
    for _ in range(_NEWTON_STEPS):
        low, high, mass, moment = _cells(levels)
        means = moment / mass
        by_lower = norm.pdf(low) * (means - low) / (2 * mass)
        by_upper = norm.pdf(high) * (high - means) / (2 * mass)
        bands = np.roll(by_upper, 1), by_lower + by_upper - 1, np.roll(by_lower, -1)
        levels = levels - solve_banded((1, 1), bands, means - levels)
    return Quantizer(levels, float(gaussian_distortion(levels)))


def gaussian_distortion(levels: ArrayLike) -> np.ndarray:
    """`[...]`, the exact distortion `<|x - w_c|^2>` of some levels on a unit Gaussian.

    Args:
        levels: `[..., units]`, in any order. w_c is the one nearest to x.

    Examples:
        >>> print(jc.theory.quantization.gaussian_distortion([-1, 1]).round(3))
        0.404
    """
    w = np.sort(np.asarray(levels, float), axis=-1)
    _, _, mass, moment = _cells(w)
    return 1 + np.sum(w * (w * mass - 2 * moment), axis=-1)


def excess_distortion(learning_rate: ArrayLike) -> np.ndarray:
    """The share by which `WTA`'s distortion stays above its least at a small constant rate.

    It is `E D / D* - 1 = a / 2`, where `E D` is the steady mean distortion and `D*` the least.

    Args:
        learning_rate: a, a number or an array. The result has its shape.

    Examples:
        >>> print(jc.theory.quantization.excess_distortion(0.1))  # 5% above the least.
        0.05
    """
    return np.asarray(learning_rate, float) / 2


def density_exponent(features: int) -> float:
    """The power a by which the density of units follows that of the data.

    Many units of `WTA` or `NeuralGas` settle at a density `p(x)^a`, with `a = d / (d + 2)`.

    Source: Zador (1982), and Martinetz et al. (1993).

    Args:
        features: d, the number of features.

    Examples:
        >>> jc.theory.quantization.density_exponent(2)
        0.5
    """
    return checks.count("features", features) / (features + 2)


def measured_exponent(levels: ArrayLike, density: Density, trim: int = 0) -> np.ndarray:
    """`[...]`, the a for which `[..., units]` levels are best fitted by a density `p(x)^a`.

    It is the slope of `-log(gap)` against `log p` at the middle of each gap.

    Args:
        levels: `[..., units]`, the weights of units that have one feature, in any order.
        density: p, the data's density up to a constant factor, as a function of an array.
        trim: How many gaps to leave out at each end, where the boundary bends the law.

    Examples:
        >>> levels = jc.theory.quantization.lloyd_max(64).levels
        >>> a = jc.theory.quantization.measured_exponent(levels, lambda x: np.exp(-x**2 / 2), 4)
        >>> print(a.round(2))  # Theory says 1/3.
        0.33
    """
    w = np.sort(np.asarray(levels, float), axis=-1)
    if w.shape[-1] < 2 * checks.count("trim", trim, least=0) + 3:
        raise ValueError(f"trim={trim} needs at least {2 * trim + 3} levels, not {w.shape[-1]}")
    w = w[..., trim : w.shape[-1] - trim]
    gaps, p = np.diff(w), np.broadcast_arrays(density(_midpoints(w)), w[..., 1:])[0]
    if not (gaps > 0).all():
        raise ValueError("levels must be finite and all different")
    if not ((p > 0).all() and np.ptp(p, axis=-1).all()):
        raise ValueError("the density must be above 0 between the levels, and not constant")
    log_p = np.log(p) - np.log(p).mean(axis=-1, keepdims=True)
    return -np.sum(log_p * np.log(gaps), axis=-1) / np.sum(log_p**2, axis=-1)


def _midpoints(levels: np.ndarray) -> np.ndarray:
    return (levels[..., :-1] + levels[..., 1:]) / 2


def _cells(levels: np.ndarray) -> tuple[np.ndarray, ...]:
    """Each sorted level's lower and upper edge, and the Gaussian's mass and moment between them."""
    ends = np.full_like(levels[..., :1], _FAR)
    edges = np.concatenate([-ends, _midpoints(levels).clip(-_FAR, _FAR), ends], axis=-1)
    low, high = edges[..., :-1], edges[..., 1:]
    mass = np.where(low > 0, norm.sf(low) - norm.sf(high), norm.cdf(high) - norm.cdf(low))
    return low, high, mass, norm.pdf(low) - norm.pdf(high)
