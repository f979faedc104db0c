"""Kohonen's learning vector quantisation (Kohonen 1990, 1992)."""

from collections.abc import Mapping
from typing import ClassVar

import jax.numpy as jnp
from jax import Array

from jaxcomp.core.distances import nearest, two_nearest
from jaxcomp.core.winner_search import Winners
from jaxcomp.rules.base import Label
from jaxcomp.rules.measures import Block, RowCurve
from jaxcomp.rules.prototype import GainRule, Gains
from jaxcomp.rules.rates import automatic
from jaxcomp.schedules import Schedule, describe
from jaxcomp.state import State


class LVQ(GainRule):
    """A gain rule whose samples and units have labels.

    A rate that is given is applied as given. `train` and `sweep` lower the default rate for a run
    that it would leave worse than its start, and `Run.rule` holds the rate that was applied.
    """

    supervised: ClassVar[bool] = True
    default_start: ClassVar[str] = "kmeans"

    def _default_lengths(self, units: int, features: int) -> tuple[int, int]:
        """Where classes overlap, pushes add up to a drift."""
        return super()._default_lengths(units, features)[0], longest_default(units)

    def _is_default(self, name: str) -> bool:
        default = self.default(name)
        as_applied = default.scaled(1.0) if isinstance(default, automatic) else default
        return describe(getattr(self, name)) in (describe(default), describe(as_applied))


def longest_default(units: int) -> int:
    """The most steps that an LVQ rule makes by default. Beyond it, the default rate is lowered."""
    return max(10_000, 2500 * units)


class LVQ1(LVQ):
    """The winner c moves by `+a (x - w_c)` if it has the sample's class, else by `-a (x - w_c)`.

    Args:
        learning_rate: The schedule of a.
    """

    learning_rate: Schedule = automatic(0.03)

    def gains(self, distances: Array, label: Label, state: State) -> Gains:
        winner = nearest(distances)
        a = self.learning_rate
        return Gains(jnp.where(state.labels[winner] == label, a, -a), units=winner)


class OLVQ1(LVQ):
    """LVQ1 with a rate per unit, which `state.memory` holds.

    The winner moves by `s a_c (x - w_c)`, with s = +1 if it is right and -1 if it is wrong. Then
    `a_c = min(a_0, a_c / (1 + s a_c))`.

    Args:
        learning_rate: a_0, each unit's first and largest rate, between 0 and 1.
    """

    learning_rate: Schedule = automatic(0.3, 0.3)

    limits: ClassVar[Mapping[str, float]] = {"learning_rate": 1.0}

    def __post_init__(self) -> None:
        if isinstance(name := self.learning_rate, str):  # Its default has no two ends to join.
            raise ValueError(f"learning_rate must be a number or a schedule, not {name!r}")
        super().__post_init__()

    def initial_memory(self, weights: Array) -> Array:
        return jnp.full(len(weights), self.learning_rate, weights.dtype)

    def gains(self, distances: Array, label: Label, state: State) -> Gains:
        winner = nearest(distances)
        a = state.memory[winner]
        gain = jnp.where(state.labels[winner] == label, a, -a)
        next_rate = jnp.minimum(self.learning_rate, a / (1 + gain))
        rates = jnp.where(jnp.arange(len(distances)) == winner, next_rate, state.memory)
        return Gains(gain, units=winner, memory=rates)


class LVQ21(LVQ):
    """LVQ2.1: sharpen the border between the two nearest units.

    If exactly one of them has the sample's class and `min(d_i/d_j, d_j/d_i) > (1 - e)/(1 + e)`,
    that one moves by `+a (x - w)` and the other by `-a (x - w)`. Long runs drift apart.

    Args:
        learning_rate: The schedule of a.
        window: e, between 0 and 1, on plain distances. R's `class` and LVQ_PAK test squared
            distances, so their `win` is `2e / (1 + e^2)`; `window_from_squared` converts it.
    """

    learning_rate: Schedule = automatic(0.03)
    window: Schedule = 0.2

    limits: ClassVar[Mapping[str, float]] = {"window": 1.0}
    allowed_distances: ClassVar[tuple[str, ...]] = ("euclidean", "cosine")

    def gains(self, distances: Array, label: Label, state: State) -> Gains:
        pair = two_nearest(distances)
        right = state.labels[pair] == label
        on_border = (right[0] != right[1]) & self.in_window(*distances[pair])
        a = jnp.where(on_border, self.learning_rate, 0)
        return Gains(jnp.where(right, a, -a), units=pair)

    def in_window(self, near: Array, far: Array) -> Array:
        """The window test on two squared distances, multiplied out so that zeros are safe."""
        return near * (1 + self.window) ** 2 > far * (1 - self.window) ** 2

    def winner_curves(self, state: State, rows: Block, winners: Winners) -> dict[str, RowCurve]:
        inside = self.in_window(*winners.distances)
        return super().winner_curves(state, rows, winners) | {"in_window": inside}


class LVQ3(LVQ21):
    """LVQ2.1, and if both nearest units have the sample's class, both move by `epsilon a (x - w)`.

    That pull has no window test, and it checks LVQ2.1's drift.

    Args:
        learning_rate: The schedule of a.
        window: As for `LVQ21`.
        epsilon: The strength of the pull, between 0 and 1.
    """

    epsilon: Schedule = 0.1

    limits: ClassVar[Mapping[str, float]] = {"window": 1.0, "epsilon": 1.0}

    def gains(self, distances: Array, label: Label, state: State) -> Gains:
        border, pair, _ = super().gains(distances, label, state)
        right = state.labels[pair] == label
        pull = self.epsilon * self.learning_rate
        return Gains(jnp.where(right[0] & right[1], pull, border), units=pair)


class LFM(LVQ):
    """Learning from mistakes (Biehl, Ghosh and Hammer 2007): nothing moves if the winner is right.

    If it is wrong, it moves by `-a (x - w)`, and the nearest unit of the sample's class by
    `+a (x - w)`.

    Args:
        learning_rate: The schedule of a.
    """

    learning_rate: Schedule = automatic(0.03)

    def gains(self, distances: Array, label: Label, state: State) -> Gains:
        right = state.labels == label
        winner, nearest_right = nearest(distances), nearest(jnp.where(right, distances, jnp.inf))
        a = jnp.where(~right[winner] & right[nearest_right], self.learning_rate, 0)
        return Gains(jnp.stack([a, -a]), units=jnp.stack([nearest_right, winner]))


def window_from_squared(win: float) -> float:
    """Our `window` for the `win` of R's `class` and LVQ_PAK: their 0.3 is our 0.1535."""
    if not 0 <= win <= 1:
        raise ValueError(f"win must be between 0 and 1, not {win}")
    return win / (1 + (1 - win**2) ** 0.5)
