"""Hebbian rules for linear units, `y = w.x`. None of them centres the data."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxcomp.distances import directions
from jaxcomp.rules.base import Rows, Rule
from jaxcomp.schedules import Schedule, exponential
from jaxcomp.state import State

_RELATIVE_RATE = exponential(0.2, 0.0002)


def spectrum(X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The eigenvalues of the uncentred `<x x^T>`, largest first, and its eigenvectors as rows."""
    X = np.asarray(X, float)
    if not X.any():
        raise ValueError("the data are all zero, so there is no direction to learn")
    if len(X) < X.shape[1]:
        _, singular_values, vectors = np.linalg.svd(X, full_matrices=False)
        return singular_values**2 / len(X), vectors
    values, vectors = np.linalg.eigh(X.T @ X / len(X))
    return values[::-1], vectors.T[::-1]


class Oja(Rule):
    """Oja's rule: `y = w.x`, `w += a y (x - y w)` (Oja 1982).

    Each unit tends to the top eigenvector of the uncentred `<x x^T>`, with norm 1.

    Args:
        learning_rate: The schedule of a, applied as given. With None, a suits data of any scale:
            `min(relative_rate / <|x|^2>, 0.5 / |x|^2)`, with the mean over the samples so far.
        relative_rate: The schedule in that formula.
    """

    learning_rate: Schedule = None
    relative_rate: Schedule = _RELATIVE_RATE

    def change(self, weights: Array, x: Array) -> Array:
        """`[units, features]`, the update at a rate of 1."""
        y = jnp.sum(weights * x[None], axis=1, keepdims=True)
        return y * (x[None] - y * weights)

    def learn(self, state: State, x: Array, label: Any) -> State:
        a, power = self.learning_rate, state.memory
        if a is None:
            energy = jnp.sum(x**2)
            power += (energy - power) / (state.step + 1).astype(x.dtype)
            a = jnp.where(energy > 0, jnp.minimum(self.relative_rate / power, 0.5 / energy), 0)
        return state.replace(
            weights=state.weights + a * self.change(state.weights, x), memory=power
        )

    def initial_memory(self, weights: Array) -> Array:
        return jnp.zeros((), weights.dtype)

    def __post_init__(self) -> None:
        super().__post_init__()
        default = self.default("relative_rate").describe()
        if self.learning_rate is not None and self.describe()["relative_rate"] != default:
            raise ValueError("give learning_rate or relative_rate, not both")

    def default_steps(self, X: np.ndarray, units: int) -> int:
        """Twice the `240 tr C / gap` steps in which the default rate converges, within limits."""
        values = np.append(spectrum(X)[0], 0)
        gap = max(values[0] - values[1], 1e-12 * values[0])
        return int(np.clip(np.ceil(480 * values.sum() / gap / 1000) * 1000, 20_000, 2_000_000))

    def reference(self, X: np.ndarray, units: int) -> np.ndarray:
        return spectrum(X)[1][:1]

    def curves(self, state: State, rows: Rows) -> dict[str, Array]:
        """The mean norm, the largest angle in radians to the top eigenvector, and `<y^2>`."""
        w, top = directions(state.weights), rows.reference
        along = jnp.sum(w * top, axis=1, keepdims=True)
        across = jnp.linalg.norm(w - along * top, axis=1, keepdims=True)
        return {
            "norm": jnp.linalg.norm(state.weights, axis=1).mean(),
            "angle": jnp.arctan2(across, jnp.abs(along)).max(),
            "output_power": rows.mean(jnp.mean(self.respond(state, rows.X) ** 2, axis=1)),
        }
