"""How `LVQClassifier` trains when it is left to choose."""

import dataclasses
import warnings
from collections.abc import Callable

import jax
import numpy as np

from jaxcomp.driving.divergence import DivergenceWarning
from jaxcomp.rules.base import Rule
from jaxcomp.rules.glvq import GLVQ
from jaxcomp.schedules import linear
from jaxcomp.training import Run

# These were chosen by cross-validation on thirteen data sets.
_RATE, _STEEPNESS, _STEPS_PER_UNIT, _MOST_EPOCHS = 0.3, 12.0, 2500, 200

_ATTEMPTS, _SLOWING = 6, 5


def steps(rows: int, units: int) -> int:
    """The length of the default rule's run."""
    return max(10_000, 10 * rows, min(_STEPS_PER_UNIT * units, _MOST_EPOCHS * rows))


def rule(steps: int, units: int) -> GLVQ:
    """The default rule for a run of this size.

    Prototypes drift apart as their rates add up, so a longer run gets a lower rate. The rate stays
    above 0, so that `partial_fit` goes on learning.
    """
    rate = _RATE * min(1, _STEPS_PER_UNIT * units / steps)
    return GLVQ(relative_rate=linear(rate, rate / 100), steepness=_STEEPNESS)


def train_with_retries(
    train: Callable[[Rule], Run], rule: Rule, X: np.ndarray, y: np.ndarray
) -> Run:
    """`train(rule)`, again at lower rates if it diverges or ends clearly worse than it began.

    "Clearly" is by more than the standard error of the count of the start's training errors.
    """
    for _ in range(_ATTEMPTS - 1):
        with warnings.catch_warnings(action="ignore", category=DivergenceWarning):
            run = train(rule)
        if not run.diverged:
            before = np.sum(dataclasses.replace(run, state=run.start).predict(X) != y)
            if np.sum(run.predict(X) != y) <= before + before**0.5:
                return run
        rates = {n: s for n, s in rule.settings().items() if n.endswith("rate")}
        rule = rule.replace(**jax.tree.map(lambda rate: rate / _SLOWING, rates))
    return train(rule)
