"""How long the Hebbian rules need at their default rate, judged from the data's eigenvalues."""

from collections.abc import Callable

import numpy as np

from jaxcomp.theory.hebbian import batch_error, spectrum, tied

#: Each eigenvalue to be told from those below it, by index, and the power that slows that down.
Separations = list[tuple[int, float]]

#: Eigenvalues below this share of the largest are rounding error, and have no direction to learn.
NEGLIGIBLE = 1e-10

_FEWEST_STEPS, _MOST_STEPS = 20_000, 20_000_000
#: Steps beyond those needed to converge are limited in number, and in weights updated.
_MOST_POLISHING_STEPS, _MOST_POLISHING_WORK = 2_000_000, 2e9
#: Below this share, the rounding and jitter of stronger units can hide an eigenvector from Sanger.
_FAINTEST = 1e-5


def steps(
    name: str, X: np.ndarray, units: int, separations: Callable[[np.ndarray, int], Separations]
) -> int:
    """Enough for the default rate to converge, and then to average its noise away.

    Converging takes about `240 tr C / gap` steps, and this allows twice that. The gap is to
    the first eigenvalue that is not tied, so a tie costs nothing.
    """
    values = np.append(spectrum(X)[0], 0)
    values /= values[0]
    converging, averaging = 0.0, 10.0 * len(X)
    for index, power in separations(values, units):
        below = values[index:]
        converging = max(converging, 480 * power / (below[0] - below[~tied(below)][0]))
        averaging = max(averaging, 1000 * float(batch_error(below, 1)))
    if converging > _MOST_STEPS:
        raise ValueError(
            f"{name} would need about {converging:.1g} steps, since the "
            "eigenvalues that it must tell apart are so small beside their sum; "
            "give steps, or standardize the data, or use fewer units or features"
        )
    # The largest rows count in full only once the rate has fallen below their cap.
    energies = np.einsum("ij,ij->i", X, X, dtype=float)
    uncapped = converging * energies.max() / energies.mean() / 5
    affordable = min(_MOST_POLISHING_STEPS, _MOST_POLISHING_WORK / (units * X.shape[1]))
    polishing = min(max(averaging, uncapped), affordable)
    steps = max(_FEWEST_STEPS, converging, polishing)
    return 1000 * int(np.ceil(steps / 1000))


def to_top(values: np.ndarray, units: int) -> Separations:
    """Every unit seeks the first of these falling eigenvalues."""
    return [(0, values.sum())]


def to_subspace(values: np.ndarray, units: int) -> Separations:
    """Only the gap below the units' span matters."""
    return [(min(units, rank(values)) - 1, values.sum())]


def in_turn(values: np.ndarray, units: int) -> Separations:
    """Each unit seeks its own eigenvalue, once those before it have found theirs."""
    count = min(units, rank(values))
    if (clear := np.sum(values >= _FAINTEST)) < count:
        raise ValueError(
            f"eigenvalue {clear + 1} is only {values[clear]:.1g} of the largest, too faint for "
            f"Sanger's defaults; standardize the data, or use at most {clear} units, or give "
            "steps"
        )
    left = np.cumsum(values[::-1])[::-1]
    decades = np.log10(left[0] / np.maximum(left[:units], NEGLIGIBLE))
    # Found by trial: the cost of settling sooner, and of waiting for stronger units to settle.
    delays = (1 + decades[-1] / 3) * (1 + decades**3 / 2)
    return [(index, left[index] * delays[index]) for index in range(count)]


def rank(values: np.ndarray) -> int:
    """How many of these falling eigenvalues have a direction to learn."""
    return int(np.sum(values > NEGLIGIBLE * values[0]))
