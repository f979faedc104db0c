"""The one contract that every rule keeps."""

import dataclasses
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import ArrayLike

from jaxcomp import schedules
from jaxcomp.core import checks, xla
from jaxcomp.core.pytree import Pytree
from jaxcomp.rules.measures import ON_REQUEST, Block, Counted, Ranked, RowCurve, Rows
from jaxcomp.schedules import Schedule, Shape
from jaxcomp.state import State

#: A sample's label as an equation sees it: in the form of `state.labels`, or None if it has none.
Label = Array | None


class Rule(Pytree):
    """A learning rule and its settings. `update` is the pure `(state, x, label) -> state`.

    A subclass lists its settings as dataclass fields and writes `learn`, where each schedule has
    become this step's number. A rule of the form `w += g (x - w)` subclasses `GainRule` instead.

    A setting is a field annotated `float` or `Schedule`, and only settings take schedules. Any
    other field, such as a vector or a function, reaches `learn` whole.

    Examples:
        >>> class Half(jc.Rule):
        ...     def learn(self, state, x, label):
        ...         return state.replace(weights=state.weights + (x[None] - state.weights) / 2)
        >>> Half().update(Half().init([[0, 0]]), [2, 4]).weights.tolist()
        [[1.0, 2.0]]
    """

    #: Whether samples and units have labels.
    supervised: ClassVar[bool] = False
    #: Whether a step takes the whole table in place of one sample.
    batch: ClassVar[bool] = False
    #: Whether features that are 0 in samples and weights alike change nothing. Not inherited.
    ignores_zeros: ClassVar[bool] = False
    #: The start that `train` and `sweep` use when given none.
    default_start: ClassVar[str] = "sphere"
    #: A field's largest value, or `(least, largest)`. Unless this says so, no setting is negative.
    limits: ClassVar[Mapping[str, float | tuple[float, float]]] = {}
    #: For each setting that, unless None, takes the place of another: that other setting.
    overrides: ClassVar[Mapping[str, str]] = {}

    def learn(self, state: State, x: Array, label: Label) -> State:
        """The rule's equation: the state after one sample."""
        raise NotImplementedError(f"{type(self).__name__} must define learn(state, x, label)")

    def initial_memory(self, weights: Array) -> Any:
        """The first `state.memory`, for a rule that keeps more than its weights."""
        return None

    def inherited_memory(self, fresh: Any, earlier: Any) -> Any:
        """The first memory of a run that starts from a state with the memory `earlier`."""
        return fresh

    def init(
        self, weights: ArrayLike, labels: ArrayLike | None = None, *, steps: int = 10_000
    ) -> State:
        """The state before any update.

        Args:
            weights: `[units, features]`, where the units start.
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

    def update(self, state: State, x: ArrayLike, label: ArrayLike | None = None) -> State:
        """The state after one sample. It works under `jit`, `vmap` and `scan`.

        Args:
            state: From `init` or from an earlier update. It is not changed.
            x: `[features]`, the sample. A batch rule takes the whole `[rows, features]` table.
            label: The sample's class, for a supervised rule. A traced label must be in the form of
                `state.codes`.
        """
        sample = jnp.asarray(x, state.weights.dtype)
        chex.assert_shape(sample, (None,) * self.batch + state.weights.shape[1:])
        if label is None and self.supervised:
            raise ValueError(f"{type(self).__name__} needs each sample's label")
        learned = self.at(state).learn(state.replace(classes=None), sample, state.code(label))
        return learned.replace(step=state.step + 1, classes=state.classes)

    def predict(self, state: State, X: ArrayLike) -> Array:
        """The model's answer for each row. It works under any trace.

        Args:
            state: A `State`, whose weights are `[units, features]`.
            X: `[rows, features]`.

        Returns:
            `[rows]` labels in the form of `state.codes` for a supervised rule, `[rows]` winners for
            another competitive rule, or `[rows, units]` outputs for a Hebbian rule.
        """
        answers = self.at(state).respond(state.replace(classes=None), state.rows(X))
        return state.codes[answers] if self.supervised else answers

    def at(self, state: State) -> Self:
        """This rule with each schedule replaced by its value at the state's step."""
        dtype = state.weights.dtype
        arrays = {  # A NumPy array could not be indexed by a traced winner.
            name: jnp.asarray(value, dtype if value.dtype.kind == "f" else None)
            for name, value in self.fields().items()
            if isinstance(value, np.ndarray) and not self.is_setting(name)
        }
        numbers = {
            name: jnp.asarray(schedules.value_at(schedule, state.step, state.horizon), dtype)
            for name, schedule in self.settings().items()
        }
        return self.bind(**arrays, **numbers)

    @classmethod
    def is_setting(cls, name: str) -> bool:
        """Whether this field is annotated `float` or `Schedule`, and so takes a schedule."""
        kinds = cls._declared[name]
        return "Schedule" in kinds or {k for k in kinds if not isinstance(k, str)} - {int} == {
            float
        }

    def settings(self) -> dict[str, Schedule]:
        """The settings that now hold a number or a schedule."""
        return {
            name: value
            for name, value in self.fields().items()
            if self.is_setting(name) and not isinstance(value, str | bool | tuple | None)
        }

    def rate_field(self) -> str:
        """The name of the setting that now decides the rate, if the rule has one."""
        return "relative_rate" if vars(self).get("learning_rate", 0) is None else "learning_rate"

    def describe(self) -> dict[str, str]:
        """Every field as short text."""
        settings = self.settings()
        return {
            name: schedules.describe(value) if name in settings or callable(value) else str(value)
            for name, value in self.fields().items()
        }

    # What `train` and `sweep` ask of a rule.

    def count_units(self, units: int | None) -> int | None:
        """The number of units, given the number asked for. None leaves it to the data."""
        return units or 1

    def default_steps(self, X: np.ndarray, units: int) -> int:
        """The length of a run on `[rows, features]` data when none is given."""
        return max(10_000, 10 * len(X))

    def region(self, low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, float] | None:
        """The center and radius of the ball where weights belong, given each feature's range.

        With None, a run diverges only by overflow or by runaway growth.
        """
        return None

    def respond(self, state: State, X: Array) -> Array:
        """What `predict` gives for `[rows, features]`: here the `[rows, units]` outputs `w.x`."""
        return xla.product(X, state.weights.T)

    def reference(self, X: np.ndarray, units: int) -> Any:
        """Whatever `curves` needs to know about the training rows, worked out once."""
        return None

    def curves(self, state: State, rows: Rows) -> dict[str, Array]:
        """The numbers to record at a checkpoint. Override it to add your own to `super()`'s.

        It is called on the training rows, and again on any held-out rows.
        """
        curves = self.state_curves(state, rows.reference)
        block = Block(rows.X, rows.y, 0, self.prepare_curves(state))
        for name, curve in self.row_curves(state, block).items():
            if isinstance(curve, Counted):
                curves[name] = curve.finish(
                    jnp.bincount(curve.bins, rows.weight, length=curve.size)
                )
            elif not (isinstance(curve, Ranked) or name in ON_REQUEST):
                curves[name] = rows.mean(curve)
        return curves

    def state_curves(self, state: State, reference: Any) -> dict[str, Array]:
        """The curves that need no rows."""
        return {}

    def row_curves(self, state: State, rows: Block) -> dict[str, RowCurve]:
        """What each row of a block adds to the other curves. These compile once for any table."""
        return {}

    def prepare_curves(self, state: State) -> Any:
        """Whatever `row_curves` needs of the state that is the same for every block."""
        return None

    # Checks.

    def default(self, name: str) -> Schedule:
        """A field's default. A shape given by name alone starts and ends where this does."""
        field = self.__dataclass_fields__[name]
        made = field.default_factory
        return field.default if made is dataclasses.MISSING else made()

    def check(self, name: str, values: ArrayLike) -> None:
        """Refuse values that the field `name` cannot take."""
        if name not in self.limits and not self.is_setting(name):
            return
        limits = self.limits.get(name, np.inf)
        low, high = limits if isinstance(limits, tuple | list) else (0.0, limits)
        numbers = np.asarray(values)
        wrong = ~((numbers >= low) & (numbers <= high) & np.isfinite(numbers))
        if wrong.any():
            raise ValueError(f"{name} must be {_range(low, high)}, not {numbers[wrong][0]:g}")

    def __post_init__(self) -> None:
        for name, value in self.fields().items():
            default, setting = self.default(name), self.is_setting(name)
            numeric = isinstance(default, float) or (setting and default is None)
            if value is None and isinstance(default, Shape | float):
                vars(self)[name] = default
            elif isinstance(value, str) and isinstance(default, Shape):
                vars(self)[name] = schedules.named(value, default.start, default.end)
            elif isinstance(value, str) and numeric:
                raise ValueError(f"{name} must be a number or a schedule, not {value!r}")
            elif isinstance(value, list | tuple) and setting and not isinstance(default, tuple):
                vars(self)[name] = np.array(value)
            if not setting:
                vars(self)[name] = self._checked_whole(name, vars(self)[name])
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

    def _checked_whole(self, name: str, value: object) -> object:
        """A field that is no setting, as the rule holds it: static, or else fit to be traced."""
        kinds, default = self._declared[name], self.default(name)
        if isinstance(value, list | tuple) and (tuple in kinds or isinstance(default, tuple)):
            return value if isinstance(value, tuple) else tuple(value)
        if isinstance(value, list | tuple) or hasattr(value, "__array__"):
            value = value if isinstance(value, Array | np.generic) else np.array(value)
        if _looks_like_a_schedule(value, default, vague=kinds <= {Any, object}):
            raise ValueError(
                f"{type(self).__name__}'s {name} was given what looks like a schedule, which only "
                "a field annotated float or jc.Schedule takes; annotate it so, or as jax.Array "
                "for a vector or Callable for a function that the rule calls"
            )
        if callable(value) or isinstance(value, str | tuple):
            return value
        for leaf in jax.tree.leaves(value):
            if not isinstance(leaf, Array) and np.asarray(leaf).dtype.kind not in "biufc":
                raise ValueError(
                    f"{name} must hold numbers, a string or a function, not {value!r}; "
                    "annotate it tuple for several values that are not numbers"
                )
            if not isinstance(leaf, jax.core.Tracer):
                self.check(name, leaf)
        return value


def _looks_like_a_schedule(value: object, default: object, vague: bool) -> bool:
    """Whether a value is surely a schedule, or replaces a single number as a schedule would."""
    home = getattr(value, "__module__", None) or ""
    if isinstance(value, Shape) or home.startswith("optax.schedules"):
        return True
    one_a_step = vague and getattr(value, "ndim", 0) == 1
    return isinstance(default, int | float | Shape) and (callable(value) or one_a_step)


def _range(low: float, high: float) -> str:
    if np.isfinite([low, high]).all():
        return f"between {low:g} and {high:g}"
    if low > -np.inf:
        return f"finite and at least {low:g}" if low else "finite and not negative"
    return f"finite and at most {high:g}" if high < np.inf else "finite"
