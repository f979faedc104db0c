"""Models as JSON and arrays, and back. The manual's page on saving describes each form."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import jax
import numpy as np

from jaxcomp import checks, schedules
from jaxcomp.io import classes
from jaxcomp.io.classes import Saveable
from jaxcomp.pytree import Pytree
from jaxcomp.rules.base import Rule
from jaxcomp.state import State
from jaxcomp.training import Run


@dataclasses.dataclass
class Encoder:
    """Turns values into JSON, and collects their arrays.

    Attributes:
        state: The model's state, for whose length and precision Optax schedules are tabulated.
    """

    state: State
    arrays: list[np.ndarray] = dataclasses.field(default_factory=list)

    def __call__(self, value: Any) -> Any:
        match value:
            case np.generic():
                return {"scalar": self(np.asarray(value))}
            case None | bool() | int() | float() | str():
                return value
            case list():
                return [self(item) for item in value]
            case tuple():
                return {"tuple": self(list(value))}
            case Mapping():
                return {"dict": [[self(key), self(item)] for key, item in value.items()]}
            case np.ndarray() if value.dtype.kind == "T":
                return {"strings": value.tolist()}
            case np.ndarray() if value.dtype.hasobject:
                return {"objects": self(value.tolist())}
            case np.ndarray() | jax.Array():
                self.arrays.append(np.asarray(value))
                return {"array": len(self.arrays) - 1}
            case np.random.RandomState():
                return {"random_state": self(value.get_state())}
            case Pytree():
                fields = self._each(value.fields() | self._tables(value))
                return {"pytree": fields} | classes.name_of(type(value))
            case State():
                leaves = jax.tree.leaves(value.memory)
                parts = {name: vars(value)[name] for name in ("weights", "step", "horizon")}
                return {"state": self._each(parts | {"memory": leaves})}
            case Run():
                return {"run": self._each(value.__getstate__())}
            case Saveable():
                return {"estimator": self._each(vars(value))} | classes.name_of(type(value))
        raise TypeError(f"a model file cannot hold {value!r}, which is a {type(value).__name__}")

    def _each(self, fields: Mapping[str, Any]) -> dict[str, Any]:
        return {name: self(value) for name, value in fields.items()}

    def _tables(self, tree: Pytree) -> dict[str, np.ndarray]:
        """A function cannot be stored without its code, but its value at each step can."""
        settings = tree.settings() if isinstance(tree, Rule) else {}
        return {n: self._table(n, s) for n, s in settings.items() if schedules.is_function(s)}

    def _table(self, name: str, schedule: schedules.Schedule) -> np.ndarray:
        steps = int(self.state.horizon)
        checks.fits_in_memory(f"{name} at {steps:,} steps", 24 * steps, "use a named schedule")
        with jax.enable_x64(self.state.weights.dtype == np.float64):
            return np.concatenate(list(schedules.pages(schedule, steps)))


@dataclasses.dataclass
class Decoder:
    """Turns an `Encoder`'s JSON and arrays back into values."""

    arrays: list[np.ndarray]

    def __call__(self, node: Any) -> Any:
        match node:
            case None | bool() | int() | float() | str():
                return node
            case list():
                return [self(item) for item in node]
            case {"scalar": array}:
                return self(array)[()]
            case {"tuple": items}:
                return tuple(self(items))
            case {"dict": pairs}:
                return dict(self(pairs))
            case {"strings": items}:
                return np.array(items, np.dtypes.StringDType())
            case {"objects": items}:
                return np.array(self(items), object)
            case {"array": number}:
                return self.arrays[number]
            case {"random_state": state}:
                generator = np.random.RandomState()
                generator.set_state(self(state))
                return generator
            case {"pytree": fields, "class": name, "module": module}:
                return classes.find(Pytree, name, module)(**self._each(fields))
            case {"state": fields}:
                return State(**self._each(fields))
            case {"run": fields}:
                run = Run(**self._each(fields))
                run.start, run.state = _completed(run.start, run), _completed(run.state, run)
                return run
            case {"estimator": fields, "class": name, "module": module}:
                estimator: Saveable = object.__new__(classes.find(Saveable, name, module))
                vars(estimator).update(self._each(fields))
                return estimator
        raise ValueError(f"unknown entry {str(node)[:60]}")

    def _each(self, fields: Mapping[str, Any]) -> dict[str, Any]:
        return {name: self(node) for name, node in fields.items()}


def _completed(state: State, run: Run) -> State:
    """A stored state with its labels, and its memory in the form that the rule keeps."""
    with jax.enable_x64(state.weights.dtype == np.float64):
        numbers = run.rule.bind(**dict.fromkeys(run.rule.settings(), 0.0))
        blank = jax.eval_shape(lambda: numbers.init(state.weights, run.labels).memory)
    if [leaf.shape for leaf in jax.tree.leaves(blank)] != [leaf.shape for leaf in state.memory]:
        raise ValueError(f"its memory is not of the shape that {type(run.rule).__name__} keeps")
    state = state.replace(memory=jax.tree.unflatten(jax.tree.structure(blank), state.memory))
    return jax.tree.map(_in_working_precision, state).with_labels(run.labels)


def _in_working_precision(array: np.ndarray) -> Any:
    """Widened if x64 is on. An array that JAX would have to round stays a NumPy array."""
    if jax.dtypes.canonicalize_dtype(array.dtype) != array.dtype:
        return array
    wide = array.astype(float) if array.dtype == np.float32 else array
    return jax.device_put(wide)
