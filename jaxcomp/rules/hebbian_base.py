"""What the Hebbian rules share: linear units `y = w.x`, a rate free of scale, and their curves."""

from collections.abc import Mapping
from typing import Any, ClassVar

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxcomp.core import xla
from jaxcomp.core.distances import directions
from jaxcomp.rules import hebbian_steps
from jaxcomp.rules.base import Label, Rule
from jaxcomp.rules.margin import ratio
from jaxcomp.rules.measures import Block, RowCurve
from jaxcomp.schedules import Schedule, exponential
from jaxcomp.state import State
from jaxcomp.theory.hebbian import spectrum, tied

#: The default rate never exceeds this over `|x|^2`, so that no one sample can throw a unit out.
RATE_CAP = 0.5

#: The `angle` curve keeps eigenvectors up to this many values: all of them, to 1,024 features.
_REFERENCE_VALUES = 2**20


class HebbianRule(Rule):
    """A rule of the form `W += a change(W, x)`, whose units tend to eigenvectors of `<x x^T>`.

    A subclass writes `change`, and gets the default rate and the curves of `Oja`.

    Args:
        learning_rate: The schedule of a, applied as given. With None, a suits data of any scale:
            `min(relative_rate / <|x|^2>, 0.5 / |x|^2)`, with the mean over the samples so far.
        relative_rate: The schedule in that formula.

    Examples:
        >>> class Plain(jc.HebbianRule):
        ...     def change(self, weights, x):
        ...         return jnp.outer(weights @ x, x)
        >>> Plain(0.5).update(Plain(0.5).init([[1, 0]]), [1, 2]).weights.tolist()
        [[1.5, 1.0]]
    """

    learning_rate: Schedule = None
    relative_rate: Schedule = exponential(0.2, 0.0002)

    overrides: ClassVar[Mapping[str, str]] = {"learning_rate": "relative_rate"}

    def change(self, weights: Array, x: Array) -> Array:
        """`[units, features]`, the update at a rate of 1."""
        raise NotImplementedError(f"{type(self).__name__} must define change(weights, x)")

    def learn(self, state: State, x: Array, label: Label) -> State:
        a, power = self.learning_rate, state.memory
        if a is None:
            a, power = self.default_rate(state, self._energy(state.weights, x))
        return state.replace(
            weights=state.weights + a * self.change(state.weights, x), memory=power
        )

    def initial_memory(self, weights: Array) -> Array:
        return jnp.zeros((), weights.dtype)

    def default_rate(self, state: State, energy: Array) -> tuple[Array, Array]:
        """This step's a, and the next memory: the mean energy so far."""
        power = state.memory + (energy - state.memory) / (state.step + 1).astype(energy.dtype)
        return capped(ratio(self.relative_rate, power), energy), power

    def _energy(self, weights: Array, x: Array) -> Array:
        """What the default rate takes for `|x|^2`."""
        return jnp.sum(x**2)

    def default_steps(self, X: np.ndarray, units: int) -> int:
        return hebbian_steps.steps(type(self).__name__, X, units, hebbian_steps.to_top)

    def reference(self, X: np.ndarray, units: int) -> tuple[np.ndarray, np.ndarray]:
        """`[k, features]` eigenvectors, and `[units, k]`, which of them each unit may end among."""
        values, vectors = spectrum(X)
        # Zeros pad this to a count that does not depend on the rows, so that all folds agree.
        count = min(X.shape[1], max(2 * units, _REFERENCE_VALUES // X.shape[1]))
        padding = 0, max(0, count - len(values))
        values, vectors = np.pad(values, padding)[:count], np.pad(vectors, (padding, (0, 0)))
        return vectors[:count], self._goals(values, units)

    def _goals(self, values: np.ndarray, units: int) -> np.ndarray:
        return np.tile(tied(values), (units, 1))

    def state_curves(self, state: State, reference: Any) -> dict[str, Array]:
        """The units' mean norm, and their largest angle in radians to their goals."""
        vectors, goals = reference
        w = self._directions(state.weights)
        along = jnp.where(goals, xla.product(w, vectors.T), 0)
        across = w - xla.product(along, vectors)
        angles = jnp.arctan2(jnp.linalg.norm(across, axis=1), jnp.linalg.norm(along, axis=1))
        return {
            "norm": jnp.linalg.norm(state.weights, axis=1).mean(),
            "angle": jnp.where(goals.any(axis=1), angles, 0).max(),
        }

    def row_curves(self, state: State, rows: Block) -> dict[str, RowCurve]:
        return {"output_power": jnp.mean(self.respond(state, rows.X) ** 2, axis=1)}

    def _directions(self, weights: Array) -> Array:
        return directions(weights)


class LinearRule(HebbianRule):
    """A rule whose change, given the outputs, is linear in w and x and treats all features alike.

    Such a rule gets the fast engines. Its units should have norm 1.
    """

    def delta(self, y: Array, w: Array, x: Array) -> Array:
        """The update at a rate of 1. The three broadcast, and have the units first."""
        raise NotImplementedError(f"{type(self).__name__} must define delta(y, w, x)")

    def change(self, weights: Array, x: Array) -> Array:
        return self.delta(outputs(weights, x), weights, x[None])

    def region(self, low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, float]:
        return np.zeros_like(low), 1.0


def outputs(weights: Array, x: Array) -> Array:
    """`[units, 1]`, `y = W x`."""
    return jnp.sum(weights * x[None], axis=1, keepdims=True)


def capped(rate: Array, energy: Array) -> Array:
    """The rate, held to `RATE_CAP / energy`. A sample with no energy gets 0."""
    return jnp.minimum(rate, ratio(jnp.full_like(energy, RATE_CAP), energy))
