"""Kohonen's self-organising map (Kohonen 1982)."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from jax import Array

from jaxcomp import checks
from jaxcomp.distances import nearest
from jaxcomp.grid import NEIGHBORHOODS, Grid
from jaxcomp.rules.prototype import GainRule, Gains
from jaxcomp.schedules import Schedule, exponential
from jaxcomp.state import State


class SOM(GainRule):
    """Winner-take-most: with winner c, every unit moves by `w_k += a h(k, c) (x - w_k)`.

    Args:
        grid: Where the units lie.
        learning_rate: The schedule of a, between 0 and 1.
        radius: The schedule of r. By default it falls from half the grid's longest side.
        neighborhood: At grid distance g, h is `exp(-g^2 / (2 r^2))` for "gaussian" and `g <= r`
            for "bubble".
    """

    grid: Grid
    learning_rate: Schedule = exponential(0.5, 0.01)
    radius: Schedule = None
    neighborhood: str = "gaussian"

    default_start: ClassVar[str] = "pca"
    limits: ClassVar[Mapping[str, float]] = {"learning_rate": 1.0}

    def gains(self, distances: Array, label: Any, state: State) -> Gains:
        h = self.grid.neighborhood(self.neighborhood, nearest(distances), self.radius)
        return Gains(self.learning_rate * h)

    def __post_init__(self) -> None:
        if not isinstance(self.grid, Grid):
            raise TypeError(f"grid must be like Grid.hexagonal(10, 10), not {self.grid!r}")
        checks.choice("neighborhood", self.neighborhood, NEIGHBORHOODS)
        super().__post_init__()

    def default(self, name: str) -> Schedule:
        if name == "radius" and isinstance(self.radius, str | None):
            return exponential(max(self.grid.side / 2, 1.0), 0.5)
        return super().default(name)

    def count_units(self, units: int | None) -> int:
        if units not in (None, self.grid.units):
            raise ValueError(f"the grid has {self.grid.units} units, not {units}")
        return self.grid.units

    def default_steps(self, X: np.ndarray, units: int) -> int:
        return max(10_000, 10 * len(X), 100 * units)
