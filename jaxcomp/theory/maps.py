"""Where an ordered Kohonen chain settles on data of one feature, at a fixed radius."""

import numpy as np
from scipy import integrate, optimize

from jaxcomp.core import checks
from jaxcomp.grid import NEIGHBORHOODS
from jaxcomp.theory.quantization import Density

_POINTS = 2**16 + 1
#: The solver's work grows as the cube of the units.
_MOST_UNITS = 1000
_WIDEST_RADIUS = 100_000


def fixed_point(
    units: int, radius: float, neighborhood: str = "gaussian", density: Density = np.ones_like
) -> np.ndarray:
    """`[units]`, in rising order, where an ordered chain of map units settles on data in [0, 1].

    There the mean update is zero: the weights solve
    `w_k = sum_j h(k, j) P_j m_j / sum_j h(k, j) P_j`, where cell j has mass P_j and mean m_j. End
    units are pulled from one side only, so on uniform data the chain stops about `radius / units`
    short of each edge.

    Args:
        units: The length of the chain, as in `Grid.rectangular(1, units)`.
        radius: As for `SOM`.
        neighborhood: As for `SOM`.
        density: The data's density on [0, 1], above 0 throughout. By default it is uniform.

    Examples:
        >>> jc.theory.maps.fixed_point(5, radius=0).round(2).tolist()
        [0.1, 0.3, 0.5, 0.7, 0.9]
        >>> jc.theory.maps.fixed_point(5, radius=1).round(2).tolist()
        [0.21, 0.32, 0.5, 0.68, 0.79]
    """
    if checks.count("units", units) > _MOST_UNITS:
        raise ValueError(f"units must be at most {_MOST_UNITS:,}, not {units:,}")
    exponent, index = magnification(radius, neighborhood), np.arange(units)
    h = _neighborhood(index[:, None] - index, radius, neighborhood)
    x = np.linspace(0, 1, _POINTS)
    p = np.broadcast_to(density(x), x.shape)
    if not (np.isfinite(p).all() and (p[1:-1] > 0).all() and (p >= 0).all()):
        raise ValueError("the density must be finite and above 0 between 0 and 1")
    mass, moment, share = integrate.cumulative_trapezoid([p, p * x, p**exponent], x, initial=0)

    def batch_step(w: np.ndarray) -> np.ndarray:
        edges = np.concatenate([[0], (w[:-1] + w[1:]) / 2, [1]])
        return h @ np.diff(np.interp(edges, x, moment)) / (h @ np.diff(np.interp(edges, x, mass)))

    guess = batch_step(np.interp((index + 0.5) / units * share[-1], share, x))
    solution = optimize.root(lambda w: batch_step(w) - w, guess, tol=1e-12)
    if not (np.abs(solution.fun).max() < 1e-9 and (np.diff(solution.x) > -1e-9).all()):
        raise ValueError("no ordered fixed point was found; use a smoother density or fewer units")
    return solution.x


def magnification(radius: float, neighborhood: str = "gaussian") -> float:
    """The power a by which the density of a map's units follows that of the data.

    Away from its ends, a long chain settles at a density `p(x)^a`. `a = (1 + 12 s) / (3 + 18 s)`,
    where s is the variance of h over the lattice (Dersch and Tavan 1995). It runs from 1/3 with no
    neighbours to 2/3 with many (Ritter 1991).

    Args:
        radius: A fixed radius, as for `SOM`.
        neighborhood: As for `SOM`.

    Examples:
        >>> [round(jc.theory.maps.magnification(r, "bubble"), 3) for r in (0, 1, 100)]
        [0.333, 0.6, 0.667]
    """
    checks.choice("neighborhood", neighborhood, NEIGHBORHOODS)
    if not 0 <= radius <= _WIDEST_RADIUS:
        raise ValueError(f"radius must be between 0 and {_WIDEST_RADIUS:,}, not {radius}")
    reach = int(10 * radius) + 1
    offsets = np.arange(-reach, reach + 1)
    s = np.average(offsets**2, weights=_neighborhood(offsets, radius, neighborhood))
    return float((1 + 12 * s) / (3 + 18 * s))


def _neighborhood(offsets: np.ndarray, radius: float, kind: str) -> np.ndarray:
    """h in float64 and apart from `Grid`, so that the prediction is a check on the rule."""
    if kind == "bubble":
        return (np.abs(offsets) <= radius).astype(float)
    return np.exp(-0.5 * (offsets / max(radius, 1e-10)) ** 2)
