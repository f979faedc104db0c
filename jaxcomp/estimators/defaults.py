"""How `LVQClassifier` trains when it is left to choose."""

from jaxcomp.rules.glvq import GLVQ
from jaxcomp.rules.lvq import longest_default
from jaxcomp.rules.rates import automatic

# These were chosen by cross-validation on thirteen data sets.
_RATE, _STEEPNESS, _UNITS_FOR_FULL_RATE, _MOST_EPOCHS = 0.3, 12.0, 4, 200


def steps(rows: int, units: int) -> int:
    """The length of the default rule's run."""
    return max(10_000, 10 * rows, min(longest_default(units), _MOST_EPOCHS * rows))


def rule(units: int) -> GLVQ:
    """The default rule. Its rate stays above 0, so that `partial_fit` goes on learning."""
    rate = _RATE * min(1, units / _UNITS_FOR_FULL_RATE)
    return GLVQ(relative_rate=automatic(rate, rate / 100), steepness=_STEEPNESS)
