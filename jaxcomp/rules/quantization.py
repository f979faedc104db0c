"""Unsupervised vector quantisation."""

from collections.abc import Mapping
from typing import Any, ClassVar

from jax import Array

from jaxcomp.distances import nearest
from jaxcomp.rules.prototype import GainRule, Gains
from jaxcomp.schedules import Schedule, exponential
from jaxcomp.state import State


class WTA(GainRule):
    """Winner-take-all: only the winner c moves, by `w_c += a (x - w_c)`.

    Args:
        learning_rate: The schedule of a, between 0 and 1.
        distance: "euclidean" picks the nearest unit, and "dot" the greatest activation `w.x`.
            They agree only while all units have one length.
    """

    learning_rate: Schedule = exponential(0.3, 0.001)

    limits: ClassVar[Mapping[str, float]] = {"learning_rate": 1.0}

    def gains(self, distances: Array, label: Any, state: State) -> Gains:
        return Gains(self.learning_rate, units=nearest(distances))
