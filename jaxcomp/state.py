"""What a rule has learned so far."""

import dataclasses
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class State:
    """The evolving part of a run. Make one with `rule.init`.

    Attributes:
        weights: `[units, features]`.
        step: The number of updates made.
        horizon: The planned number of updates, over which a named schedule stretches.
        memory: Whatever else the rule keeps, such as OLVQ1's rate for each unit.
        codes: `[units]`, the labels as JAX holds them, or None. Read `labels` instead.
        classes: For labels that JAX cannot hold, the values that `codes` index.

    Examples:
        >>> rule = jc.LVQ1(learning_rate=0.5)
        >>> state = rule.update(rule.init([[0], [4]], ["a", "b"]), [1], "a")
        >>> print(state.weights.tolist(), state.labels, state.step)
        [[0.5], [4.0]] ['a' 'b'] 1
    """

    weights: Array
    step: Array
    horizon: Array
    memory: Any = None
    codes: Any = None
    classes: tuple[Any, ...] | None = dataclasses.field(default=None, metadata={"static": True})

    @property
    def labels(self) -> Any:
        """`[units]`, the class of each unit, or None."""
        return self.codes if self.classes is None else np.asarray(self.classes)[self.codes]

    @property
    def nbytes(self) -> int:
        """The memory that the state takes."""
        return sum(leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves(self))

    def replace(self, **changes: Any) -> Self:
        """A copy with some fields changed."""
        return dataclasses.replace(self, **changes)

    def with_labels(self, labels: Any) -> Self:
        """A copy whose units have these `[units]` labels, which may be strings or any integers."""
        if labels is None or isinstance(labels, jax.Array):
            return self.replace(codes=labels, classes=None)
        labels = np.asarray(labels)
        if labels.dtype.kind in "biuf":
            with np.errstate(over="ignore"):
                narrowed = labels.astype(jax.dtypes.canonicalize_dtype(labels.dtype))
            if (narrowed == labels).all():
                return self.replace(codes=jnp.asarray(narrowed), classes=None)
        classes, codes = np.unique(labels, return_inverse=True)
        return self.replace(codes=jnp.asarray(codes), classes=tuple(classes.tolist()))

    def rows(self, X: Any) -> Array:
        """X, which may be traced, as `[rows, features]` in the type of the weights."""
        rows, features = jnp.asarray(X, self.weights.dtype), self.weights.shape[1]
        if rows.shape[1:] != (features,):
            raise ValueError(f"X must be [rows, {features}], not of shape {rows.shape}")
        return rows

    def code(self, label: object) -> Any:
        """A sample's label in the form of `codes`. A traced label is taken to be a code already."""
        if self.classes is None or label is None or isinstance(label, jax.Array):
            return label
        if label not in self.classes:
            raise ValueError(f"no unit has the label {label!r}; the classes are {self.classes}")
        return self.classes.index(label)

    def encode(self, labels: Any) -> Any:
        """`code` for each of `[rows]` labels."""
        if isinstance(labels, jax.Array):
            return labels
        distinct, inverse = np.unique(np.asarray(labels), return_inverse=True)
        return np.array([self.code(label) for label in distinct.tolist()])[inverse]
