"""The forms in which a rule says what its curves are."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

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
    """

    X: Array
    y: Array | None
    reference: Any

    @property
    def parts(self) -> Array:
        """`[1, rows]`, all true, since the rows are of one kind."""
        return jnp.ones((1, len(self.X)), bool)

    def mean(self, values: Array) -> Array:
        """The mean of `[rows]` values."""
        return jnp.mean(values.astype(self.X.dtype))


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
    """The area under the ROC curve of `[rows, classes]` scores, one class against the rest."""

    scores: Array


#: `[rows]` values to average, or one of the forms above.
RowCurve = Array | Counted | Ranked


def mean_recall(counts: Array) -> Array:
    """From each class's wrong and right rows in turn. Classes with no rows are left out."""
    wrong, right = counts.reshape(-1, 2).T
    return jnp.nanmean(right / (wrong + right))


def area_under_roc(scores: Array, y: Array, counted: Array) -> Array:
    """The mean over classes, among the `[rows]` that are `counted`. A tie counts as half."""
    own = y[None] == jnp.arange(scores.shape[1])[:, None]
    others, own = counted[None] & ~own, counted[None] & own
    ranked = jnp.sort(jnp.where(others, scores.T, jnp.inf), axis=1)
    beaten = sum(
        jnp.vectorize(functools.partial(jnp.searchsorted, side=side), signature="(n),(n)->(n)")(
            ranked, scores.T
        )
        for side in ("left", "right")
    )
    shares = beaten / (2 * others.sum(axis=1, keepdims=True))
    return jnp.nanmean(jnp.where(own, shares, 0).sum(axis=1) / own.sum(axis=1))
