"""What a trained prototype model says about rows of data.

Each function takes a run from `train`, or a fitted estimator, and `[rows, features]` data. It uses
the rule's own distance and handling of missing values, and works through the rows in bounded
memory. With an estimator, rows and points are in the data's own units, and distances are in the
coordinates in which it trained. A row with no values has the winner -1 and NaN for any other
answer, and counts in no mean.
"""

import copy
import dataclasses
import functools
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from numpy.typing import ArrayLike

from jaxcomp.core import checks
from jaxcomp.core.distances import directions
from jaxcomp.driving import rowwise
from jaxcomp.planning import weights as row_weights
from jaxcomp.planning.data import checked_labels, checked_rows, encode
from jaxcomp.rules.glvq import GMLVQ
from jaxcomp.rules.lgmlvq import LGMLVQ
from jaxcomp.rules.prototype import PrototypeRule
from jaxcomp.rules.som import Map
from jaxcomp.state import State
from jaxcomp.training import Run, scores
from jaxcomp.training.view import Fitted, Trained, View


def winners(run: Trained, X: ArrayLike) -> np.ndarray:
    """`[rows]`, the nearest unit to each row.

    Args:
        run: A run, a fitted estimator or a pair `(rule, state)`.
        X: `[rows, features]`, in the data's own units.

    Examples:
        >>> rule = jc.WTA()
        >>> model = rule, rule.init([[0, 0], [10, 0]])
        >>> jc.metrics.winners(model, [[3, 4], [9, 0]]).tolist()
        [0, 1]
    """
    return _apply(_winners, run, X)[0]


def errors(run: Trained, X: ArrayLike) -> np.ndarray:
    """`[rows]`, the plain distance from each row to its winner: `1 - cos` under "cosine".

    Args:
        run: A run, a fitted estimator or a pair `(rule, state)`.
        X: `[rows, features]`, in the data's own units.

    Examples:
        >>> rule = jc.WTA()
        >>> model = rule, rule.init([[0, 0], [10, 0]])
        >>> jc.metrics.errors(model, [[3, 4], [9, 0]]).tolist()
        [5.0, 1.0]
    """
    return _apply(_winners, run, X)[1]


def quantization_error(run: Trained, X: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
    """The mean of `errors`: a plain distance, not a squared one.

    Args:
        run: A run, a fitted estimator or a pair `(rule, state)`.
        X: `[rows, features]`, in the data's own units.
        sample_weight: `[rows]`, how much each row counts. By default all count alike.

    Examples:
        >>> rule = jc.WTA()
        >>> model = rule, rule.init([[0, 0], [10, 0]])
        >>> jc.metrics.quantization_error(model, [[3, 4], [9, 0]])
        3.0
    """
    return _mean(errors(run, X), sample_weight)


def topographic_error(run: Trained, X: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
    """The share of rows whose two nearest units are not neighbours on a map's grid.

    Source: Kiviluoto (1996).

    Args:
        run: A run, a fitted estimator or a pair `(rule, state)`.
        X: `[rows, features]`, in the data's own units.
        sample_weight: `[rows]`, how much each row counts. By default all count alike.

    Examples:
        >>> rule = jc.SOM(jc.Grid.rectangular(1, 3))
        >>> folded = rule, rule.init([[0], [5], [1]])
        >>> jc.metrics.topographic_error(folded, [[0], [5]])
        0.5
    """
    View.of(run).rule(Map).grid.check_neighbors()
    return _mean(_apply(_topographic_errors, run, X), sample_weight)


def kohonen_cost(
    run: Trained, X: ArrayLike, radius: float | None = None, sample_weight: ArrayLike | None = None
) -> float:
    """A map's `<sum_k h(k, c) |x - w_k|^2> / 2`, by default at the radius of its latest step.

    Args:
        run: A run, a fitted estimator or a pair `(rule, state)`.
        X: `[rows, features]`, in the data's own units.
        radius: That of the neighbourhood h.
        sample_weight: `[rows]`, how much each row counts. By default all count alike.

    Examples:
        >>> rule = jc.SOM(jc.Grid.rectangular(1, 3))
        >>> model = rule, rule.init([[0], [1], [5]])
        >>> round(jc.metrics.kohonen_cost(model, [[0]], radius=1), 3)
        1.995
    """
    rule = View.of(run).rule(Map)
    rule = rule if radius is None else rule.replace(radius=radius)
    return _mean(_apply(_costs, run, X, rule), sample_weight)


def distances(run: Trained, X: ArrayLike) -> np.ndarray:
    """`[rows, units]`, the distance to every unit: plain, or `1 - cos`, or `-w.x` for "dot".

    Args:
        run: A run, a fitted estimator or a pair `(rule, state)`.
        X: `[rows, features]`, in the data's own units.

    Examples:
        >>> rule = jc.WTA()
        >>> model = rule, rule.init([[0, 0], [10, 0]])
        >>> jc.metrics.distances(model, [[4, 0]]).tolist()
        [[4.0, 6.0]]
    """
    view = View.of(run)
    table = view.table(X)
    size = 2 * len(table) * view.run.state.weights[:, 0].nbytes
    checks.fits_in_memory(f"the distances of {len(table):,} rows", size, "pass fewer rows")
    return _apply(_distances, view, table)


def quantize(run: Trained, X: ArrayLike) -> np.ndarray:
    """`[rows, features]`, each row replaced by its winner's weights.

    Args:
        run: A run, a fitted estimator or a pair `(rule, state)`.
        X: `[rows, features]`, in the data's own units.

    Examples:
        >>> rule = jc.WTA()
        >>> model = rule, rule.init([[0, 0], [10, 0]])
        >>> jc.metrics.quantize(model, [[9, 2]]).tolist()
        [[10.0, 0.0]]
    """
    return rowwise.of_winners(View.of(run).weights, winners(run, X))


def fill_gaps(run: Trained, X: ArrayLike) -> np.ndarray:
    """`[rows, features]`, a copy of X with each NaN taken from the row's winner.

    The winner is chosen on the values that the row has, even if the run was trained without gaps.

    Args:
        run: A run, a fitted estimator or a pair `(rule, state)`.
        X: `[rows, features]`, in the data's own units.

    Examples:
        >>> rule = jc.WTA()
        >>> model = rule, rule.init([[0, 0], [10, 0]])
        >>> jc.metrics.fill_gaps(model, [[9, np.nan]]).tolist()
        [[9.0, 0.0]]
    """
    view = View.of(run)
    rule, table = view.rule(PrototypeRule).replace(missing="ignore"), view.table(X)
    units = _apply(_winners, view, table, rule)[0]
    return np.where(np.isnan(table), rowwise.of_winners(view.weights, units), table)


def class_scores(run: Trained, X: ArrayLike) -> np.ndarray:
    """`[rows, classes]` probabilities from any LVQ model, with the classes in sorted order.

    A class has odds of `exp(-b d^p / p)`, with d the squared distance to its nearest prototype, so
    the predicted class always scores highest. b and p are those under which the training labels are
    likeliest. A model that has not been calibrated, such as a sweep's, has odds of `1 / d`.

    Args:
        run: A run, a fitted estimator or a pair `(rule, state)`.
        X: `[rows, features]`, in the data's own units.

    Examples:
        >>> run = jc.train(jc.GMLVQ(), X, y, units=3, steps=2000, standardize=True)
        >>> jc.metrics.class_scores(run, X[:1]).round(1).tolist()
        [[1.0, 0.0, 0.0]]
    """
    view = View.of(run)
    return scores.class_scores(
        _classifier(view), view.run.state, view.rows(X), view.run.calibrated()
    )


def calibrate(
    run: Trained, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None
) -> Any:
    """A copy of a run or an estimator whose `class_scores` are calibrated on these rows.

    Source: Platt (1999), for the smoothing of the labels.

    Args:
        run: A run, a fitted estimator or a pair `(rule, state)`.
        X: `[rows, features]`, in the data's own units.
        y: `[rows]` labels.
        sample_weight: `[rows]`, how much each row counts. By default all count alike.

    Examples:
        >>> rule = jc.LVQ1()
        >>> model = rule, rule.init([[0, 0], [3, 1]], [0, 1])
        >>> rows, labels = [[0, 0]] * 8, [0, 0, 0, 0, 0, 0, 1, 1]
        >>> calibrated = jc.metrics.calibrate(model, rows, labels)
        >>> jc.metrics.class_scores(calibrated, [[0, 0]]).round(1).tolist()
        [[0.7, 0.3]]
    """
    view = View.of(run)
    rule, table = _classifier(view), view.table(X)
    codes = encode(
        checked_labels(y, len(table), "y"), classes := np.unique(np.asarray(view.run.labels))
    )
    if codes.max() < 0:
        raise ValueError(f"no label in y is among the classes {classes.tolist()}")
    weight = row_weights.combined(sample_weight, None, None, len(table))
    weight = None if weight is None else row_weights.relative(weight)
    fit = scores.calibrated(rule, view.run.state, view.rows(table), codes, weight)
    if not isinstance(run, Fitted):
        return dataclasses.replace(run if isinstance(run, Run) else view.run, calibration=fit)
    estimator = copy.copy(run)
    estimator.run_ = dataclasses.replace(run.run_, calibration=fit)
    return estimator


def confusion(y: ArrayLike, predicted: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """The sorted classes, and `[true, predicted]` counts of rows. Unanswered rows are left out.

    Args:
        y: `[rows]`, the true labels.
        predicted: `[rows]`, a model's answers.

    Examples:
        >>> jc.metrics.confusion(["a", "a", "b"], ["a", "b", "b"])[1].tolist()
        [[1, 1], [0, 1]]
    """
    answers = np.asarray(predicted)
    labels, answered = checked_labels(y, len(answers), "y"), rowwise.answered(answers)
    both = np.concatenate([labels[answered], np.array(answers[answered].tolist())])
    classes, codes = np.unique(both, return_inverse=True)
    checks.fits_in_memory(
        f"pairs of {len(classes):,} classes", 64 * len(classes) ** 2, "bin y first"
    )
    counts = np.zeros((len(classes), len(classes)), int)
    np.add.at(counts, tuple(codes.reshape(2, -1)), 1)
    return classes, counts


def feature_importances(run: Trained) -> np.ndarray:
    """`[features]` shares of what tells the classes apart, in the coordinates of the run.

    With a learned metric they are the `relevances`. Otherwise, take the line from each prototype to
    the nearest of another class: a feature gets its share of that line's squared length, averaged.

    Args:
        run: A run, a fitted estimator or a pair `(rule, state)`.

    Examples:
        >>> rule = jc.LVQ1()
        >>> model = rule, rule.init([[0, 0], [3, 1]], [0, 1])
        >>> jc.metrics.feature_importances(model).round(2).tolist()
        [0.9, 0.1]
    """
    view = View.of(run)
    if isinstance(rule := _classifier(view), GMLVQ):
        return relevances(view).astype(float)
    weights, labels = view.run.state.weights, np.asarray(view.run.labels)
    points = np.asarray(directions(weights) if rule.distance == "cosine" else weights, float)
    total = np.zeros(points.shape[1])
    for label in np.unique(labels):
        own, others = points[labels == label], points[labels != label]
        nearest = (np.sum(others**2, axis=1) - 2 * own @ others.T).argmin(axis=1)
        squares = (own - others[nearest]) ** 2
        total += np.sum(squares / squares.sum(axis=1, keepdims=True).clip(1e-300), axis=0)
    return total / (total.sum() or 1)


def relevances(run: Trained, unit: int | None = None) -> np.ndarray:
    """`[features]`, each feature's share of a learned metric: `relevance_matrix`'s diagonal.

    Source: Schneider, Biehl and Hammer (2009).

    Args:
        run: A run, a fitted estimator or a pair `(rule, state)`.
        unit: For `LGMLVQ`, the unit whose metric is meant. By default it is the mean of all.

    Examples:
        >>> run = jc.train(jc.GMLVQ(), X, y, units=3, steps=2000, standardize=True)
        >>> print(jc.metrics.relevances(run)[2:].sum() > 0.8)  # The petals decide.
        True
    """
    return np.sum(np.atleast_2d(_omega(run, unit)) ** 2, axis=0)


def relevance_matrix(run: Trained, unit: int | None = None) -> np.ndarray:
    """`[features, features]`, `O^T O`, whose trace is 1. For LGMLVQ, one unit's or the mean.

    Source: Schneider, Biehl and Hammer (2009).

    Args:
        run: A run, a fitted estimator or a pair `(rule, state)`.
        unit: For `LGMLVQ`, the unit whose metric is meant. By default it is the mean of all.

    Examples:
        >>> run = jc.train(jc.GMLVQ(), X, y, units=3, steps=2000, standardize=True)
        >>> print(np.trace(jc.metrics.relevance_matrix(run)).round(3))
        1.0
    """
    omega = _omega(run, unit)
    return np.diag(omega**2) if omega.ndim == 1 else omega.T @ omega


def projection(
    run: Trained, X: ArrayLike, dimensions: int = 2, unit: int | None = None
) -> np.ndarray:
    """`[rows, dimensions]`, the rows on the leading axes of a learned metric.

    Each axis is an eigenvector of `relevance_matrix`, scaled by the root of its eigenvalue, so
    distances in the picture approximate the model's. The prototypes' mean lies at the origin, and
    projecting the prototypes places them. Gaps are filled from the winner.

    Args:
        run: A run, a fitted estimator or a pair `(rule, state)`.
        X: `[rows, features]`, in the data's own units.
        dimensions: How many axes.
        unit: For `LGMLVQ`, the unit whose metric is meant. By default it is the mean of all.

    Examples:
        >>> run = jc.train(jc.GMLVQ(), X, y, units=3, steps=2000, standardize=True)
        >>> jc.metrics.projection(run, X).shape
        (150, 2)
    """
    view = View.of(run)
    rule, weights = view.rule(GMLVQ), np.asarray(view.run.state.weights, float)
    rows = view.rows(fill_gaps(view, X) if rule.gaps else X)
    rows = np.array(checked_rows(rows, weights.shape[1], rule.gaps))
    rows[:, view.empty_columns] = weights[0, view.empty_columns]
    if rule.distance == "cosine":
        rows, weights = (np.asarray(directions(jnp.asarray(table))) for table in (rows, weights))
    axes = _metric_axes(_omega(view, unit).astype(float), dimensions)
    return (rows - weights.mean(axis=0)) @ axes.T


def _classifier(view: View) -> PrototypeRule:
    rule = view.rule(PrototypeRule)
    if view.run.labels is None:
        raise TypeError(f"this needs labeled units, and {type(rule).__name__} has none")
    return rule


def _mean(values: np.ndarray, sample_weight: ArrayLike | None) -> float:
    """The weighted mean of `[rows]` values, among the rows that have one."""
    weight = row_weights.combined(sample_weight, None, None, len(values))
    if (lacking := np.isnan(values)).any():
        values, weight = np.where(lacking, 0, values), ~lacking * (1 if weight is None else weight)
    if weight is None:
        return float(values.mean(dtype=float))
    return float(values.astype(float) @ weight / weight.sum()) if weight.any() else np.nan


def _apply(
    function: rowwise.RowFunction, run: Trained, X: ArrayLike, rule: PrototypeRule | None = None
) -> Any:
    """`function` on the rows as the run sees them, under its own rule unless another is given."""
    view = View.of(run)
    return rowwise.apply(function, rule or view.rule(PrototypeRule), view.run.state, view.rows(X))


def _omega(run: Trained, unit: int | None) -> np.ndarray:
    """A `[rank, features]` matrix O, or its `[features]` diagonal. Empty columns count for 0."""
    view = View.of(run)
    rule, omega = view.rule(GMLVQ), np.array(view.run.state.memory.omega)
    if unit is not None and checks.count("unit", unit, least=0) >= len(view.run.state.weights):
        raise ValueError(f"unit must be under {len(view.run.state.weights)}, not {unit}")
    if isinstance(rule, LGMLVQ) and unit is not None:
        omega = omega[unit]
    elif isinstance(rule, LGMLVQ):  # This has the mean of the units' `O^T O`.
        stacked = np.linalg.norm(omega, axis=0) if rule.diagonal else np.concatenate(omega)
        omega = stacked / len(omega) ** 0.5
    if len(empty := view.empty_columns):
        omega[..., empty] = 0
        omega /= np.linalg.norm(omega)
    return omega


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
