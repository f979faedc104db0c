"""The forms in which a rule says what its curves are."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

#: Curves that are recorded only if they are asked for by name.
ON_REQUEST = ("balanced_accuracy", "auc", "distortion")


class Rows(NamedTuple):
    """Rows on which curves are measured. Training rows and held-out rows never come together.

    Attributes:
        X: `[rows, features]`.
        y: `[rows]` label codes, or None.
        reference: What `Rule.reference` made of the training rows.
        weight: `[rows]`, how much each counts, with a mean of 1. It is None if all count alike.
    """

    X: Array
    y: Array | None
    reference: Any
    weight: Any = None

    @property
    def parts(self) -> Array:
        """`[1, rows]`, all true, since the rows are of one kind."""
        return jnp.ones((1, len(self.X)), bool)

    def mean(self, values: Array) -> Array:
        """The mean of `[rows]` values, by the rows' weights."""
        return jnp.mean(values.astype(self.X.dtype) * (1 if self.weight is None else self.weight))


class Block(NamedTuple):
    """Some of the rows.

    Attributes:
        classes: How many classes there are, or 0 if curves by class are not wanted.
        prepared: What `Rule.prepare_curves` made of the state, or None if that would not pay.
    """

    X: Array
    y: Any
    classes: int
    prepared: Any


class Counted(NamedTuple):
    """A curve that follows from how many rows fall in each of `size` bins.

    Attributes:
        bins: `[rows]`, each row's.
        finish: From the `[size]` counts to the curve's value.
    """

    bins: Array
    size: int
    finish: Callable[[Array], Array]


class Ranked(NamedTuple):
    """The area under the ROC curve of the class scores, one class against the rest.

    Attributes:
        distances: `[rows, classes]`, squared. The scores are calibrated on the training rows.
    """

    distances: Array


#: `[rows]` values to average, or one of the forms above.
RowCurve = Array | Counted | Ranked


def mean_recall(counts: Array) -> Array:
    """From each class's wrong and right rows in turn. Classes with no rows are left out."""
    wrong, right = counts.reshape(-1, 2).T
    return jnp.nanmean(right / (wrong + right))


def area_under_roc(scores: Array, y: Array, weight: Array) -> Array:
    """The mean over the classes of `[rows, classes]` scores. A tie counts as half."""

    def of_class(scores: Array, own: Array) -> Array:
        ranked, others = jax.lax.sort_key_val(scores, jnp.where(own, 0, weight))
        below = jnp.cumulative_sum(others, include_initial=True)
        beaten = sum(below[jnp.searchsorted(ranked, scores, side)] for side in ("left", "right"))
        mine = jnp.where(own, weight, 0)
        return jnp.sum(mine * beaten) / (2 * mine.sum() * below[-1])

    return jnp.nanmean(
        jax.vmap(of_class)(scores.T, y[None] == jnp.arange(scores.shape[1])[:, None])
    )
