"""Hebbian rules for linear units, `y = w.x`. None of them centers the data."""

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxcomp.rules import hebbian_steps
from jaxcomp.rules.base import Rule
from jaxcomp.rules.hebbian_base import LinearRule, capped, outputs
from jaxcomp.rules.hebbian_steps import NEGLIGIBLE, rank
from jaxcomp.rules.margin import ratio
from jaxcomp.schedules import Schedule, constant
from jaxcomp.state import State
from jaxcomp.theory.hebbian import tied


class Hebb(LinearRule):
    """Plain Hebbian learning: `y = w.x`, `w += a y x`.

    Each unit turns towards the top eigenvector while its norm grows without bound, so any run
    that is long enough is reported as diverged. The defaults keep the growth below `e^10`.

    Source: Hebb (1949).

    Args:
        learning_rate: The schedule of a, as for `Oja`.
        relative_rate: As for `Oja`, but a small constant by default.

    Examples:
        >>> rule = jc.Hebb(learning_rate=0.5)
        >>> rule.update(rule.init([[1, 0]]), [1, 2]).weights.tolist()
        [[1.5, 1.0]]
    """

    relative_rate: Schedule = constant(0.001)

    ignores_zeros = True

    def delta(self, y: Array, w: Array, x: Array) -> Array:
        return y * x

    def default_steps(self, X: np.ndarray, units: int) -> int:
        return 10_000


class Oja(LinearRule):
    """Oja's rule: `y = w.x`, `w += a y (x - y w)` (Oja 1982).

    Each unit tends to the top eigenvector of the uncentered `<x x^T>`, with norm 1.

    Args:
        learning_rate: The schedule of a, applied as given. With None, a suits data of any scale:
            `min(relative_rate / <|x|^2>, 0.5 / |x|^2)`, with the mean over the samples so far.
        relative_rate: The schedule in that formula.

    Examples:
        >>> rule = jc.Oja(learning_rate=0.5)
        >>> rule.update(rule.init([[1, 0]]), [1, 2]).weights.tolist()  # It turns towards x.
        [[1.0, 1.0]]
    """

    ignores_zeros = True

    def delta(self, y: Array, w: Array, x: Array) -> Array:
        return y * (x - y * w)


class Sanger(LinearRule):
    """Sanger's rule: `y = W x`, `w_i += a y_i (x - sum_{j <= i} y_j w_j)` (Sanger 1989).

    Unit i tends to eigenvector i of the uncentered `<x x^T>`, with norm 1.

    Args:
        learning_rate: The schedule of a, applied as given. With None, each unit has `Oja`'s default
            rate for the part of x that the units before it leave, so that faint components are
            learned too. At progress p it is scaled by `(last unit's power / this unit's)^p`.
        relative_rate: As for `Oja`.

    Examples:
        >>> rule = jc.Sanger(learning_rate=0.5)
        >>> state = rule.init([[1, 0, 0], [0, 1, 0]])
        >>> rule.update(state, [1, 2, 3]).weights.tolist()  # Unit 1 sees what unit 0 leaves.
        [[1.0, 1.0, 1.5], [0.0, 1.0, 3.0]]
    """

    ignores_zeros = True

    def delta(self, y: Array, w: Array, x: Array) -> Array:
        return y * (x - _running_sum(y * w))

    def initial_memory(self, weights: Array) -> Array:
        _check_units(self, weights)
        return jnp.zeros((len(weights), 1), weights.dtype)

    def _energy(self, weights: Array, x: Array) -> Array:
        y = outputs(weights, x)
        left = jnp.sum((x[None] - _running_sum(y * weights)) ** 2, axis=1, keepdims=True)
        return left + y**2 + NEGLIGIBLE * jnp.sum(x**2)

    def default_rate(self, state: State, energy: Array) -> tuple[Array, Array]:
        step = state.step.astype(energy.dtype)
        # This mean favours later steps: early ones hold what the units before had yet to learn.
        power = state.memory + (energy - state.memory) * 4 / (step + 4)
        # The jitter of a strong unit would drown a faint one, so strong units settle sooner.
        progress = jnp.minimum(step / state.horizon.astype(step.dtype), 1)
        calm = jnp.where(power > power[-1:], ratio(power[-1:], power), 1) ** progress
        return capped(ratio(self.relative_rate * calm, power), energy), power

    def default_steps(self, X: np.ndarray, units: int) -> int:
        return hebbian_steps.steps(type(self).__name__, X, units, hebbian_steps.in_turn)

    def _goals(self, values: np.ndarray, units: int) -> np.ndarray:
        return np.array([tied(values, unit) & (unit < rank(values)) for unit in range(units)])


class OjaSubspace(LinearRule):
    """Oja's subspace rule: `y = W x`, `w_i += a y_i (x - sum_j y_j w_j)` (Oja 1989).

    M units tend to some orthonormal basis of the span of the top M eigenvectors of the uncentered
    `<x x^T>`.

    Args:
        learning_rate: As for `Oja`.
        relative_rate: As for `Oja`.

    Examples:
        >>> rule = jc.OjaSubspace(learning_rate=0.5)
        >>> state = rule.init([[1, 0, 0], [0, 1, 0]])
        >>> rule.update(state, [1, 2, 3]).weights.tolist()  # Both move out of their plane.
        [[1.0, 0.0, 1.5], [0.0, 1.0, 3.0]]
    """

    ignores_zeros = True

    def delta(self, y: Array, w: Array, x: Array) -> Array:
        return y * (x - jnp.sum(y * w, axis=0, keepdims=True))

    def initial_memory(self, weights: Array) -> Array:
        _check_units(self, weights)
        return super().initial_memory(weights)

    def _energy(self, weights: Array, x: Array) -> Array:
        """`|y|^2` can be the larger only while units overlap, and so overshoot together."""
        return jnp.maximum(jnp.sum(x**2), jnp.sum(outputs(weights, x) ** 2))

    def default_steps(self, X: np.ndarray, units: int) -> int:
        return hebbian_steps.steps(type(self).__name__, X, units, hebbian_steps.to_subspace)

    def _goals(self, values: np.ndarray, units: int) -> np.ndarray:
        within = (values >= values[units - 1]) | tied(values, units - 1)
        return np.tile(within & (units <= rank(values)), (units, 1))

    def _directions(self, weights: Array) -> Array:
        """An orthonormal basis of the units' span, so that units which coincide are not on goal."""
        return jnp.linalg.qr(weights.T)[0].T


def _running_sum(parts: Array) -> Array:
    """`cumsum` down the units, in a form that compiles into one kernel."""
    return lax.scan(lambda total, part: (total + part,) * 2, jnp.zeros_like(parts[0]), parts)[1]


def _check_units(rule: Rule, weights: Array) -> None:
    units, features = weights.shape
    if units > features:
        raise ValueError(
            f"{type(rule).__name__} has at most one unit for each of the {features} features, "
            f"not {units}"
        )
