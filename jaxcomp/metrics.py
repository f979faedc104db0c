"""What a trained prototype model says about rows of data.

Each function takes a run from `train`, or a fitted estimator, and `[rows, features]` data. It uses
the rule's own distance and handling of missing values, and works through the rows in bounded
memory. With an estimator, rows and points are in the data's own units, and distances are in the
coordinates in which it trained.
"""

import functools
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from numpy.typing import ArrayLike

from jaxcomp.core import checks
from jaxcomp.core.distances import directions
from jaxcomp.driving import rowwise
from jaxcomp.planning.data import checked_rows
from jaxcomp.rules.glvq import GMLVQ
from jaxcomp.rules.prototype import PrototypeRule
from jaxcomp.rules.som import Map
from jaxcomp.state import State
from jaxcomp.training.view import Trained, View


def winners(run: Trained, X: ArrayLike) -> np.ndarray:
    """`[rows]`, the nearest unit to each row."""
    return _apply(_winners, run, X)[0]


def errors(run: Trained, X: ArrayLike) -> np.ndarray:
    """`[rows]`, the plain distance from each row to its winner: `1 - cos` under "cosine"."""
    return _apply(_winners, run, X)[1]


def quantization_error(run: Trained, X: ArrayLike) -> float:
    """The mean of `errors`: a plain distance, not a squared one."""
    return float(errors(run, X).mean(dtype=float))


def topographic_error(run: Trained, X: ArrayLike) -> float:
    """The share of rows whose two nearest units are not neighbours on a map's grid."""
    View.of(run).rule(Map).grid.check_neighbors()
    return float(_apply(_topographic_errors, run, X).mean())


def kohonen_cost(run: Trained, X: ArrayLike, radius: float | None = None) -> float:
    """A map's `<sum_k h(k, c) |x - w_k|^2> / 2`, by default at the radius of its latest step."""
    rule = View.of(run).rule(Map)
    rule = rule if radius is None else rule.replace(radius=radius)
    return float(_apply(_costs, run, X, rule).mean(dtype=float))


def distances(run: Trained, X: ArrayLike) -> np.ndarray:
    """`[rows, units]`, the distance to every unit: plain, or `1 - cos`, or `-w.x` for "dot"."""
    view = View.of(run)
    table = view.table(X)
    size = 2 * len(table) * view.run.state.weights[:, 0].nbytes
    checks.fits_in_memory(f"the distances of {len(table):,} rows", size, "pass fewer rows")
    return _apply(_distances, view, table)


def quantize(run: Trained, X: ArrayLike) -> np.ndarray:
    """`[rows, features]`, each row replaced by its winner's weights."""
    return View.of(run).weights[winners(run, X)]


def fill_gaps(run: Trained, X: ArrayLike) -> np.ndarray:
    """`[rows, features]`, a copy of X with each NaN taken from the row's winner.

    The winner is chosen on the values that the row has, even if the run was trained without gaps.
    """
    view = View.of(run)
    rule, table = view.rule(PrototypeRule).replace(missing="ignore"), view.table(X)
    units = _apply(_winners, view, table, rule)[0]
    return np.where(np.isnan(table), view.weights[units], table)


def class_scores(run: Trained, X: ArrayLike) -> np.ndarray:
    """`[rows, classes]` probabilities from any LVQ model, with the classes in sorted order.

    A class scores in proportion to `1 / d`, with d the squared distance to its nearest prototype.
    The predicted class always scores highest. The scores rank rows, as a ROC curve needs, but are
    not calibrated.
    """
    view = View.of(run)
    rule = view.rule(PrototypeRule)
    if view.run.labels is None:
        raise TypeError(f"class scores need labeled units, and {type(rule).__name__} has none")
    classes, codes = np.unique(view.run.labels, return_inverse=True)
    state = view.run.state.with_labels(codes)
    d, predicted = rowwise.apply(_class_distances(len(classes)), rule, state, view.rows(X))
    d = d.astype(float)
    odds = np.divide(d.min(axis=1, keepdims=True), d, out=np.ones_like(d), where=d > 0)
    # A tie, or rounding, must not put another class level with the predicted one.
    odds[np.arange(len(d)), predicted] = 1 + 1e-6
    return odds / odds.sum(axis=1, keepdims=True)


def relevances(run: Trained) -> np.ndarray:
    """`[features]`, each feature's share of GMLVQ's metric: the diagonal of `relevance_matrix`."""
    return np.sum(np.atleast_2d(_omega(run)) ** 2, axis=0)


def relevance_matrix(run: Trained) -> np.ndarray:
    """`[features, features]`, GMLVQ's `O^T O`, whose trace is 1."""
    omega = _omega(run)
    return np.diag(omega**2) if omega.ndim == 1 else omega.T @ omega


def projection(run: Trained, X: ArrayLike, dimensions: int = 2) -> np.ndarray:
    """`[rows, dimensions]`, the rows on the leading axes of GMLVQ's metric.

    Each axis is an eigenvector of `relevance_matrix`, scaled by the root of its eigenvalue, so
    distances in the picture approximate the model's. The prototypes' mean lies at the origin, and
    projecting the prototypes places them. Gaps are filled from the winner.
    """
    view = View.of(run)
    rule, weights = view.rule(GMLVQ), np.asarray(view.run.state.weights, float)
    rows = checked_rows(view.rows(fill_gaps(view, X) if rule.gaps else X), weights.shape[1], False)
    if rule.distance == "cosine":
        rows, weights = (np.asarray(directions(jnp.asarray(table))) for table in (rows, weights))
    axes = _metric_axes(_omega(view).astype(float), dimensions)
    return (rows - weights.mean(axis=0)) @ axes.T


def _apply(
    function: rowwise.RowFunction, run: Trained, X: ArrayLike, rule: PrototypeRule | None = None
) -> Any:
    """`function` on the rows as the run sees them, under its own rule unless another is given."""
    view = View.of(run)
    return rowwise.apply(function, rule or view.rule(PrototypeRule), view.run.state, view.rows(X))


def _omega(run: Trained) -> np.ndarray:
    """GMLVQ's `[rank, features]` matrix O, or its `[features]` diagonal."""
    view = View.of(run)
    view.rule(GMLVQ)
    return np.asarray(view.run.state.memory.omega)


def _metric_axes(omega: np.ndarray, count: int) -> np.ndarray:
    """`[count, features]`, the leading scaled eigenvectors of `O^T O`. Past its rank they are 0."""
    axes = np.zeros((checks.count("dimensions", count), omega.shape[-1]))
    if omega.ndim == 1:
        leading = np.argsort(-np.abs(omega), kind="stable")[:count]
        axes[np.arange(len(leading)), leading] = omega[leading]
    else:
        _, lengths, vectors = np.linalg.svd(omega, full_matrices=False)
        axes[: len(lengths)] = (lengths[:, None] * vectors)[:count]
    return axes * np.sign(axes[np.arange(count), np.abs(axes).argmax(axis=1)])[:, None]


def _winners(rule: PrototypeRule, state: State, X: Array) -> tuple[Array, Array]:
    found = rule.winners(state, X)
    return found.units[0], rule.errors(state, X, found)


def _topographic_errors(rule: Map, state: State, X: Array) -> Array:
    return rule.topographic_errors(rule.winners(state, X, 2))


def _costs(rule: Map, state: State, X: Array) -> Array:
    moments = None if len(X) < len(state.weights) else rule.prepare_curves(state)
    return rule.costs(state, X, rule.winners(state, X), moments)


def _distances(rule: PrototypeRule, state: State, X: Array) -> Array:
    table = lax.map(functools.partial(rule.distances, state), X, batch_size=16)
    if rule.distance == "euclidean":
        return jnp.sqrt(table)
    return table / 2 if rule.distance == "cosine" else table


@functools.cache
def _class_distances(classes: int) -> rowwise.RowFunction:
    """A function giving each row's `[classes]` squared distances, and its predicted class."""

    def by_class(rule: PrototypeRule, state: State, X: Array) -> tuple[Array, Array]:
        one = functools.partial(rule.class_distances, state, classes=classes)
        return lax.map(one, X, batch_size=16), state.codes[rule.respond(state, X)]

    return by_class
