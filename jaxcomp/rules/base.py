"""The one contract that every rule keeps."""

from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple, Self

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import ArrayLike

from jaxcomp import checks, schedules, xla
from jaxcomp.pytree import Pytree
from jaxcomp.schedules import Schedule, Shape
from jaxcomp.state import State


class Rows(NamedTuple):
    """The data on which curves are measured.

    Attributes:
        X: `[rows, features]`.
        y: `[rows]` label codes, or None.
        parts: `[parts, rows]`, whether each row is a training row and, if there are any, held out.
        reference: What `Rule.reference` made of the training rows.
    """

    X: Array
    y: Any
    parts: Array
    reference: Any

    def mean(self, values: Array) -> Array:
        """`[parts]`, the mean of `[rows]` values over each part."""
        total = jnp.where(self.parts, values[None].astype(self.X.dtype), 0).sum(axis=1)
        return total / self.parts.sum(axis=1, dtype=self.X.dtype)


class Rule(Pytree):
    """A learning rule and its settings. `update` is the pure `(state, x, label) -> state`.

    A subclass lists its settings as dataclass fields and writes `learn`, where each schedule has
    become this step's number. A rule of the form `w += g (x - w)` subclasses `GainRule` instead.
    """

    #: Whether samples and units have labels.
    supervised: ClassVar[bool] = False
    #: Whether a step takes the whole table in place of one sample.
    batch: ClassVar[bool] = False
    #: Whether features that are 0 in samples and weights alike change nothing. Not inherited.
    ignores_zeros: ClassVar[bool] = False
    #: The start that `train` and `sweep` use when given none.
    default_start: ClassVar[str] = "sphere"
    #: The largest value of any setting that has one. No setting may be negative.
    limits: ClassVar[Mapping[str, float]] = {}
    #: For each setting that, unless None, takes the place of another: that other setting.
    overrides: ClassVar[Mapping[str, str]] = {}

    def learn(self, state: State, x: Array, label: Any) -> State:
        """The rule's equation: the state after one sample."""
        raise NotImplementedError(f"{type(self).__name__} must define learn(state, x, label)")

    def initial_memory(self, weights: Array) -> Any:
        """The first `state.memory`, for a rule that keeps more than its weights."""
        return None

    def inherited_memory(self, fresh: Any, earlier: Any) -> Any:
        """The first memory of a run that starts from a state with the memory `earlier`."""
        return fresh

    def init(self, weights: ArrayLike, labels: Any = None, *, steps: int = 10_000) -> State:
        """The state before any update.

        Args:
            weights: `[units, features]`.
            labels: `[units]`, strings or numbers. A supervised rule needs them.
            steps: The length over which named schedules stretch when you call `update` yourself.
        """
        first = jnp.asarray(weights, float)
        if first.ndim != 2 or not first.size:
            raise ValueError(f"weights must be [units, features], not of shape {first.shape}")
        if labels is None and self.supervised:
            raise ValueError(f"{type(self).__name__} needs a label for each unit")
        if labels is not None and np.shape(labels) != first.shape[:1]:
            raise ValueError(f"{len(first)} units need {len(first)} labels, not {np.shape(labels)}")
        if not isinstance(steps, Array):
            checks.count("steps", steps)
        self.count_units(len(first))
        state = State(first, step=jnp.zeros((), int), horizon=jnp.asarray(steps, int))
        return state.replace(memory=self.at(state).initial_memory(first)).with_labels(labels)

    def update(self, state: State, x: ArrayLike, label: Any = None) -> State:
        """The state after the `[features]` sample x. It works under `jit`, `vmap` and `scan`."""
        sample = jnp.asarray(x, state.weights.dtype)
        chex.assert_shape(sample, (None,) * self.batch + state.weights.shape[1:])
        if label is None and self.supervised:
            raise ValueError(f"{type(self).__name__} needs each sample's label")
        learned = self.at(state).learn(state.replace(classes=None), sample, state.code(label))
        return learned.replace(step=state.step + 1, classes=state.classes)

    def at(self, state: State) -> Self:
        """This rule with each schedule replaced by its value at the state's step."""
        values = {
            name: schedules.value_at(schedule, state.step, state.horizon)
            for name, schedule in self.settings().items()
        }
        return self.bind(**{n: jnp.asarray(v, state.weights.dtype) for n, v in values.items()})

    def settings(self) -> dict[str, Schedule]:
        """The fields that hold a number or a schedule."""
        return {
            name: value
            for name, value in self.fields().items()
            if callable(value)
            or not (value is None or self.is_static(name) or isinstance(value, Pytree))
        }

    def describe(self) -> dict[str, str]:
        """Every field as short text."""
        settings = self.settings()
        return {
            name: schedules.describe(value) if name in settings else str(value)
            for name, value in self.fields().items()
        }

    # What `train` and `sweep` ask of a rule.

    def count_units(self, units: int | None) -> int | None:
        """The number of units, given the number asked for. None leaves it to the data."""
        return units or 1

    def default_steps(self, X: np.ndarray, units: int) -> int:
        """The length of a run on `[rows, features]` data when none is given."""
        return max(10_000, 10 * len(X))

    def home(self, low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, float]:
        """The centre and radius of where weights belong, given each feature's range."""
        return np.zeros_like(low), 1.0

    def respond(self, state: State, X: Array) -> Array:
        """What `predict` gives for `[rows, features]`: here the `[rows, units]` outputs `w.x`."""
        return xla.product(X, state.weights.T)

    def reference(self, X: np.ndarray, units: int) -> Any:
        """Whatever `curves` needs to know about the training rows, worked out once."""
        return None

    def curves(self, state: State, rows: Rows) -> dict[str, Array]:
        """What to record at a checkpoint: scalars, or `[parts]` values as from `rows.mean`."""
        return {}

    # Checks.

    def default(self, name: str) -> Schedule:
        """A field's default. A shape given by name alone starts and ends where this does."""
        return self.__dataclass_fields__[name].default

    def check(self, name: str, values: ArrayLike) -> None:
        """Refuse values that the setting `name` cannot take."""
        numbers, limit = np.asarray(values), self.limits.get(name, np.inf)
        wrong = ~((numbers >= 0) & (numbers <= limit) & np.isfinite(numbers))
        if wrong.any():
            allowed = f"between 0 and {limit:g}" if limit < np.inf else "finite and not negative"
            raise ValueError(f"{name} must be {allowed}, not {numbers[wrong][0]:g}")

    def __post_init__(self) -> None:
        for name, value in self.fields().items():
            default = self.default(name)
            if value is None and isinstance(default, Shape | float):
                vars(self)[name] = default
            elif isinstance(value, str) and isinstance(default, Shape):
                vars(self)[name] = schedules.named(value, default.start, default.end)
            elif isinstance(value, str) and (default is None or isinstance(default, float)):
                raise ValueError(f"{name} must be a number or a schedule, not {value!r}")
            elif isinstance(value, list | tuple) and not isinstance(default, tuple):
                vars(self)[name] = np.array(value)
        for name, schedule in self.settings().items():
            if any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(schedule)):
                continue
            if isinstance(schedule, Shape):
                self.check(name, [schedule.start, schedule.end])
            elif not callable(schedule):
                vars(self)[name] = self._checked_numbers(name, np.array(schedule))
        for absolute, relative in self.overrides.items():
            if getattr(self, absolute) is not None and not self._is_default(relative):
                raise ValueError(f"give {absolute} or {relative}, not both")

    def _is_default(self, name: str) -> bool:
        return schedules.describe(getattr(self, name)) == schedules.describe(self.default(name))

    def _checked_numbers(self, name: str, values: np.ndarray) -> Schedule:
        if values.dtype.kind not in "iuf" or values.ndim > 1 or not values.size:
            raise ValueError(f"{name} must be a number, a schedule or an array of one value a step")
        self.check(name, values)
        return values.astype(float, copy=False) if values.ndim else float(values)
