"""Hebbian rules for linear units, `y = w.x`. None of them centres the data."""

import functools
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxcomp.distances import directions
from jaxcomp.rules.base import Rows, Rule
from jaxcomp.schedules import Schedule, constant, exponential
from jaxcomp.state import State
from jaxcomp.theory.hebbian import batch_error, spectrum, tied

#: The default rate never exceeds this over `|x|^2`, so that no one sample can throw a unit out.
RATE_CAP = 0.5

_FEWEST_STEPS, _MOST_STEPS = 20_000, 20_000_000
#: Steps beyond those needed to converge are limited in number, and in weights updated.
_MOST_POLISHING_STEPS, _MOST_POLISHING_WORK = 2_000_000, 2e9
#: Eigenvalues below this share of the largest are rounding error, and have no direction to learn.
_NEGLIGIBLE = 1e-10
#: Below this share, the rounding and jitter of stronger units can hide an eigenvector from Sanger.
_FAINTEST = 1e-5
#: The `angle` curve keeps eigenvectors up to this many values: all of them, to 1,024 features.
_REFERENCE_VALUES = 2**20

_matmul = functools.partial(jnp.matmul, precision="highest")


class HebbianRule(Rule):
    """A rule of the form `W += a change(W, x)`, whose units tend to eigenvectors of `<x x^T>`.

    Args:
        learning_rate: The schedule of a, applied as given. With None, a suits data of any scale:
            `min(relative_rate / <|x|^2>, 0.5 / |x|^2)`, with the mean over the samples so far.
        relative_rate: The schedule in that formula.
    """

    learning_rate: Schedule = None
    relative_rate: Schedule = exponential(0.2, 0.0002)

    def change(self, weights: Array, x: Array) -> Array:
        """`[units, features]`, the update at a rate of 1."""
        raise NotImplementedError(f"{type(self).__name__} must define change(weights, x)")

    def learn(self, state: State, x: Array, label: Any) -> State:
        a, power = self.learning_rate, state.memory
        if a is None:
            a, power = self._default_rate(state, x)
        return state.replace(
            weights=state.weights + a * self.change(state.weights, x), memory=power
        )

    def initial_memory(self, weights: Array) -> Array:
        return jnp.zeros((), weights.dtype)

    def _default_rate(self, state: State, x: Array) -> tuple[Array, Array]:
        """This step's a, and the next memory: the mean energy so far."""
        energy = self._energy(state.weights, x)
        power = state.memory + (energy - state.memory) / (state.step + 1).astype(x.dtype)
        return _capped(self.relative_rate / power, energy), power

    def _energy(self, weights: Array, x: Array) -> Array:
        """What the default rate takes for `|x|^2`."""
        return jnp.sum(x**2)

    def __post_init__(self) -> None:
        super().__post_init__()
        default = self.default("relative_rate").describe()
        if self.learning_rate is not None and self.describe()["relative_rate"] != default:
            raise ValueError("give learning_rate or relative_rate, not both")

    def default_steps(self, X: np.ndarray, units: int) -> int:
        """Enough for the default rate to converge, and then to average its noise away.

        Converging takes about `240 tr C / gap` steps, and this allows twice that. The gap is to
        the first eigenvalue that is not tied, so a tie costs nothing.
        """
        values = np.append(spectrum(X)[0], 0)
        values /= values[0]
        converging, averaging = 0.0, 10.0 * len(X)
        for index, power in self._hurdles(values, units):
            below = values[index:]
            converging = max(converging, 480 * power / (below[0] - below[~tied(below)][0]))
            averaging = max(averaging, 1000 * float(batch_error(below, 1)))
        if converging > _MOST_STEPS:
            raise ValueError(
                f"{type(self).__name__} would need about {converging:.1g} steps, since the "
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

    def _hurdles(self, values: np.ndarray, units: int) -> list[tuple[int, float]]:
        """Each eigenvalue to be told from those below it, and the power that slows that down."""
        return [(0, values.sum())]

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

    def curves(self, state: State, rows: Rows) -> dict[str, Array]:
        """The units' mean norm, their largest angle in radians to their goals, and mean `<y^2>`."""
        vectors, goals = rows.reference
        w = self._directions(state.weights)
        along = jnp.where(goals, _matmul(w, vectors.T), 0)
        across = w - _matmul(along, vectors)
        angles = jnp.arctan2(jnp.linalg.norm(across, axis=1), jnp.linalg.norm(along, axis=1))
        return {
            "norm": jnp.linalg.norm(state.weights, axis=1).mean(),
            "angle": jnp.where(goals.any(axis=1), angles, 0).max(),
            "output_power": rows.mean(jnp.mean(self.respond(state, rows.X) ** 2, axis=1)),
        }

    def _directions(self, weights: Array) -> Array:
        return directions(weights)


class Hebb(HebbianRule):
    """Plain Hebbian learning: `y = w.x`, `w += a y x`.

    Each unit turns towards the top eigenvector while its norm grows without bound, so any run
    that is long enough is reported as diverged. The defaults keep the growth below `e^10`.
    """

    relative_rate: Schedule = constant(0.001)

    def change(self, weights: Array, x: Array) -> Array:
        return _outputs(weights, x) * x[None]

    def default_steps(self, X: np.ndarray, units: int) -> int:
        return 10_000


class Oja(HebbianRule):
    """Oja's rule: `y = w.x`, `w += a y (x - y w)` (Oja 1982).

    Each unit tends to the top eigenvector of the uncentred `<x x^T>`, with norm 1.

    Args:
        learning_rate: The schedule of a, applied as given. With None, a suits data of any scale:
            `min(relative_rate / <|x|^2>, 0.5 / |x|^2)`, with the mean over the samples so far.
        relative_rate: The schedule in that formula.
    """

    def change(self, weights: Array, x: Array) -> Array:
        y = _outputs(weights, x)
        return y * (x[None] - y * weights)


class Sanger(HebbianRule):
    """Sanger's rule: `y = W x`, `w_i += a y_i (x - sum_{j <= i} y_j w_j)` (Sanger 1989).

    Unit i tends to eigenvector i of the uncentred `<x x^T>`, with norm 1.

    Args:
        learning_rate: The schedule of a, applied as given. With None, each unit has `Oja`'s default
            rate for the part of x that the units before it leave, so that faint components are
            learned too. At progress p it is scaled by `(last unit's power / this unit's)^p`.
        relative_rate: As for `Oja`.
    """

    def change(self, weights: Array, x: Array) -> Array:
        y = _outputs(weights, x)
        return y * _remainders(x, y * weights)

    def initial_memory(self, weights: Array) -> Array:
        _check_units(self, weights)
        return jnp.zeros((len(weights), 1), weights.dtype)

    def _energy(self, weights: Array, x: Array) -> Array:
        y = _outputs(weights, x)
        left = jnp.sum(_remainders(x, y * weights) ** 2, axis=1, keepdims=True)
        return left + y**2 + _NEGLIGIBLE * jnp.sum(x**2)

    def _default_rate(self, state: State, x: Array) -> tuple[Array, Array]:
        step, energy = state.step.astype(x.dtype), self._energy(state.weights, x)
        # This mean favours later steps: early ones hold what the units before had yet to learn.
        power = state.memory + (energy - state.memory) * 4 / (step + 4)
        # The jitter of a strong unit would drown a faint one, so strong units settle sooner.
        progress = jnp.minimum(step / state.horizon.astype(x.dtype), 1)
        calm = jnp.minimum(power[-1:] / power, 1) ** progress
        return _capped(self.relative_rate * calm / power, energy), power

    def _hurdles(self, values: np.ndarray, units: int) -> list[tuple[int, float]]:
        count = min(units, _rank(values))
        if (clear := np.sum(values >= _FAINTEST)) < count:
            raise ValueError(
                f"eigenvalue {clear + 1} is only {values[clear]:.1g} of the largest, too faint for "
                f"Sanger's defaults; standardize the data, or use at most {clear} units, or give "
                "steps"
            )
        left = np.cumsum(values[::-1])[::-1]
        decades = np.log10(left[0] / np.maximum(left[:units], _NEGLIGIBLE))
        # Found by trial: the cost of settling sooner, and of waiting for stronger units to settle.
        delays = (1 + decades[-1] / 3) * (1 + decades**3 / 2)
        return [(index, left[index] * delays[index]) for index in range(count)]

    def _goals(self, values: np.ndarray, units: int) -> np.ndarray:
        return np.array([tied(values, unit) & (unit < _rank(values)) for unit in range(units)])


class OjaSubspace(HebbianRule):
    """Oja's subspace rule: `y = W x`, `w_i += a y_i (x - sum_j y_j w_j)` (Oja 1989).

    M units tend to some orthonormal basis of the span of the top M eigenvectors of the uncentred
    `<x x^T>`. The arguments are those of `Oja`.
    """

    def change(self, weights: Array, x: Array) -> Array:
        y = _outputs(weights, x)
        return y * (x[None] - jnp.sum(y * weights, axis=0, keepdims=True))

    def initial_memory(self, weights: Array) -> Array:
        _check_units(self, weights)
        return super().initial_memory(weights)

    def _energy(self, weights: Array, x: Array) -> Array:
        """`|y|^2` can be the larger only while units overlap, and so overshoot together."""
        return jnp.maximum(jnp.sum(x**2), jnp.sum(_outputs(weights, x) ** 2))

    def _hurdles(self, values: np.ndarray, units: int) -> list[tuple[int, float]]:
        return [(min(units, _rank(values)) - 1, values.sum())]

    def _goals(self, values: np.ndarray, units: int) -> np.ndarray:
        within = (values >= values[units - 1]) | tied(values, units - 1)
        return np.tile(within & (units <= _rank(values)), (units, 1))

    def _directions(self, weights: Array) -> Array:
        """An orthonormal basis of the units' span, so that units which coincide are not on goal."""
        return jnp.linalg.qr(weights.T)[0].T


def _outputs(weights: Array, x: Array) -> Array:
    """`[units, 1]`, `y = W x`."""
    return jnp.sum(weights * x[None], axis=1, keepdims=True)


def _capped(rate: Array, energy: Array) -> Array:
    return jnp.where(energy > 0, jnp.minimum(rate, RATE_CAP / energy), 0)


def _remainders(x: Array, parts: Array) -> Array:
    """`x - cumsum(parts)` down `[units, features]`, in a form that compiles into one kernel."""
    return lax.scan(lambda left, part: (left - part, left - part), x, parts)[1]


def _rank(values: np.ndarray) -> int:
    return int(np.sum(values > _NEGLIGIBLE * values[0]))


def _check_units(rule: Rule, weights: Array) -> None:
    units, features = weights.shape
    if units > features:
        raise ValueError(
            f"{type(rule).__name__} has at most one unit for each of the {features} features, "
            f"not {units}"
        )
