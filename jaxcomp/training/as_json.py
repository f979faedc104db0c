"""Models as JSON and arrays, and back. The manual's page on saving describes each form."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

import jax
import numpy as np

from jaxcomp import schedules
from jaxcomp.core import compiling
from jaxcomp.core.pytree import Pytree
from jaxcomp.planning.plan import with_zeros
from jaxcomp.rules.base import Rule
from jaxcomp.state import State
from jaxcomp.training import classes
from jaxcomp.training.classes import Saveable
from jaxcomp.training.run import Run


@dataclasses.dataclass
class Encoder:
    """Turns values into JSON, and collects their arrays.

    Attributes:
        tabulate: From a function of the step and its field's name, to its value at each step.
    """

    tabulate: Callable[[schedules.Schedule, str], np.ndarray]
    arrays: list[np.ndarray] = dataclasses.field(default_factory=list)

    def __call__(self, value: object) -> object:
        match value:
            case np.generic():
                return {"scalar": self(np.asarray(value))}
            case None | bool() | int() | float() | str():
                return value
            case list() | range():
                return [self(item) for item in value]
            case tuple():
                return {"tuple": self(list(value))}
            case Mapping():
                return {"dict": [[self(key), self(item)] for key, item in value.items()]}
            case np.ndarray() if value.dtype.kind == "T":
                return {"strings": value.tolist()}
            case np.ndarray() if value.dtype.hasobject:
                return {"objects": self(value.tolist())}
            case jax.Array() if compiling.is_key(value):
                data, method = jax.random.key_data(value), jax.random.key_impl(value)
                return {"key": self(data), "impl": str(method)}
            case np.ndarray() | jax.Array():
                self.arrays.append(np.asarray(value))
                return {"array": len(self.arrays) - 1}
            case np.random.RandomState():
                return {"random_state": self(value.get_state())}
            case Pytree():
                fields = self._each(
                    self._of_rule(value) if isinstance(value, Rule) else value.fields()
                )
                return {"pytree": fields} | classes.name_of(type(value))
            case State():
                leaves = jax.tree.leaves(value.memory)
                parts = {name: vars(value)[name] for name in ("weights", "step", "horizon")}
                return {"state": self._each(parts | {"memory": leaves})}
            case Run():
                return {"run": self._each(value.__getstate__())}
            case Saveable():
                return {"estimator": self._each(vars(value))} | classes.name_of(type(value))
        if hasattr(value, "to_list"):  # Such as a DataFrame's columns.
            return self(value.to_list())
        raise TypeError(f"a model file cannot hold {value!r}, which is a {type(value).__name__}")

    def _each(self, fields: Mapping[str, object]) -> dict[str, object]:
        return {name: self(value) for name, value in fields.items()}

    def _of_rule(self, rule: Rule) -> dict[str, object]:
        """A rule's fields, without the functions, which cannot be stored apart from their code.

        A schedule's value at each step stands in for it. The class supplies any other on loading.
        """
        fields = rule.fields()
        for name, value in rule.fields().items():
            if rule.is_setting(name):
                fields[name] = self.tabulate(value, name) if schedules.is_function(value) else value
            elif callable(value) and not isinstance(value, Pytree):
                if value != rule.default(name):
                    raise TypeError(
                        f"a model file cannot hold the function in {type(rule).__name__}'s {name}; "
                        "make it that field's default in a subclass"
                    )
                del fields[name]
        return fields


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
            case {"key": data, "impl": method}:
                return jax.random.wrap_key_data(self(data), impl=method)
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
                run.start = run.start and completed(run.start, run)
                run.state = completed(run.state, run)
                return run
            case {"estimator": fields, "class": name, "module": module}:
                estimator: Saveable = object.__new__(classes.find(Saveable, name, module))
                vars(estimator).update(self._each(fields))
                return estimator
        raise ValueError(f"unknown entry {str(node)[:60]}")

    def _each(self, fields: Mapping[str, Any]) -> dict[str, Any]:
        return {name: self(node) for name, node in fields.items()}


def completed(state: State, run: Run) -> State:
    """A stored state with its labels, and its memory in the form that the rule keeps."""
    with jax.enable_x64(state.weights.dtype == np.float64):
        numbers = with_zeros(run.rule)
        blank = jax.eval_shape(lambda: numbers.init(state.weights, run.labels).memory)
    if [leaf.shape for leaf in jax.tree.leaves(blank)] != [leaf.shape for leaf in state.memory]:
        raise ValueError(f"its memory is not of the shape that {type(run.rule).__name__} keeps")
    state = state.replace(memory=jax.tree.unflatten(jax.tree.structure(blank), state.memory))
    return jax.tree.map(_in_working_precision, state).with_labels(run.labels)


def _in_working_precision(array: np.ndarray | jax.Array) -> np.ndarray | jax.Array:
    """Widened if x64 is on. An array that JAX would have to round stays a NumPy array."""
    if compiling.is_key(array) or jax.dtypes.canonicalize_dtype(array.dtype) != array.dtype:
        return array
    wide = array.astype(float) if array.dtype == np.float32 else array
    return jax.device_put(wide)
