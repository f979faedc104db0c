"""What a trained prototype model says about rows of data.

Each function takes a run from `train` and `[rows, features]` data. It uses the rule's own distance
and handling of missing values, and works through the rows in bounded memory.
"""

import functools
from typing import TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from numpy.typing import ArrayLike

from jaxcomp.core import checks
from jaxcomp.core.distances import directions
from jaxcomp.driving import rowwise
from jaxcomp.planning.data import check_columns, checked_rows, numbers
from jaxcomp.rules.glvq import GMLVQ
from jaxcomp.rules.prototype import PrototypeRule
from jaxcomp.rules.som import Map
from jaxcomp.state import State
from jaxcomp.training import Run

Kind = TypeVar("Kind", bound=PrototypeRule)

_KINDS = {PrototypeRule: "a rule with prototypes", Map: "SOM or BatchSOM", GMLVQ: "GMLVQ"}


def rule_of(run: Run, kind: type[Kind], X: ArrayLike | None = None) -> Kind:
    """The run's rule, which must be a `PrototypeRule`, a `Map` or a `GMLVQ`, as `kind` says.

    Any rows X that it is to be applied to must have the run's order of columns.
    """
    if not isinstance(run, Run):
        raise TypeError(f"run must be what jaxcomp.train returns, not {type(run).__name__}")
    if not isinstance(run.rule, kind):
        raise TypeError(f"this needs a run of {_KINDS[kind]}, not of {type(run.rule).__name__}")
    check_columns(X, run.columns)
    return run.rule


def winners(run: Run, X: ArrayLike) -> np.ndarray:
    """`[rows]`, the nearest unit to each row."""
    return rowwise.apply(_winners, rule_of(run, PrototypeRule, X), run.state, X)[0]


def errors(run: Run, X: ArrayLike) -> np.ndarray:
    """`[rows]`, the plain distance from each row to its winner: `1 - cos` under "cosine"."""
    return rowwise.apply(_winners, rule_of(run, PrototypeRule, X), run.state, X)[1]


def quantization_error(run: Run, X: ArrayLike) -> float:
    """The mean of `errors`: a plain distance, not a squared one."""
    return float(errors(run, X).mean(dtype=float))


def topographic_error(run: Run, X: ArrayLike) -> float:
    """The share of rows whose two nearest units are not neighbours on a map's grid."""
    rule = rule_of(run, Map, X)
    rule.grid.check_neighbors()
    return float(rowwise.apply(_topographic_errors, rule, run.state, X).mean())


def kohonen_cost(run: Run, X: ArrayLike, radius: float | None = None) -> float:
    """A map's `<sum_k h(k, c) |x - w_k|^2> / 2`, by default at the radius of its latest step."""
    rule = rule_of(run, Map, X)
    rule = rule if radius is None else rule.replace(radius=radius)
    return float(rowwise.apply(_costs, rule, run.state, X).mean(dtype=float))


def distances(run: Run, X: ArrayLike) -> np.ndarray:
    """`[rows, units]`, the distance to every unit: plain, or `1 - cos`, or `-w.x` for "dot"."""
    rule, table = rule_of(run, PrototypeRule, X), numbers(X, "X")
    size = 2 * len(table) * run.state.weights[:, 0].nbytes
    checks.fits_in_memory(f"the distances of {len(table):,} rows", size, "pass fewer rows")
    return rowwise.apply(_distances, rule, run.state, table)


def quantize(run: Run, X: ArrayLike) -> np.ndarray:
    """`[rows, features]`, each row replaced by its winner's weights."""
    units = winners(run, X)
    return np.asarray(run.state.weights)[units]


def fill_gaps(run: Run, X: ArrayLike) -> np.ndarray:
    """`[rows, features]`, a copy of X with each NaN taken from the row's winner.

    The winner is chosen on the values that the row has, even if the run was trained without gaps.
    """
    rule, table = rule_of(run, PrototypeRule, X).replace(missing="ignore"), numbers(X, "X")
    units = rowwise.apply(_winners, rule, run.state, table)[0]
    return np.where(np.isnan(table), np.asarray(run.state.weights)[units], table)


def class_scores(run: Run, X: ArrayLike) -> np.ndarray:
    """`[rows, classes]` probabilities from any LVQ model, with the classes in sorted order.

    A class scores in proportion to `1 / d`, with d the squared distance to its nearest prototype.
    The predicted class always scores highest. The scores rank rows, as a ROC curve needs, but are
    not calibrated.
    """
    rule = rule_of(run, PrototypeRule, X)
    if run.labels is None:
        raise TypeError(f"class scores need labeled units, and {type(rule).__name__} has none")
    classes, codes = np.unique(run.labels, return_inverse=True)
    state = run.state.with_labels(codes)
    d, predicted = rowwise.apply(_class_distances(len(classes)), rule, state, X)
    d = d.astype(float)
    odds = np.divide(d.min(axis=1, keepdims=True), d, out=np.ones_like(d), where=d > 0)
    # A tie, or rounding, must not put another class level with the predicted one.
    odds[np.arange(len(d)), predicted] = 1 + 1e-6
    return odds / odds.sum(axis=1, keepdims=True)


def relevances(run: Run) -> np.ndarray:
    """`[features]`, each feature's share of GMLVQ's metric: the diagonal of `relevance_matrix`."""
    rule_of(run, GMLVQ)
    return np.sum(np.atleast_2d(np.asarray(run.state.memory.omega)) ** 2, axis=0)


def relevance_matrix(run: Run) -> np.ndarray:
    """`[features, features]`, GMLVQ's `O^T O`, whose trace is 1."""
    if rule_of(run, GMLVQ).diagonal:
        return np.diag(relevances(run))
    omega = np.asarray(run.state.memory.omega)
    return omega.T @ omega


def projection(run: Run, X: ArrayLike, dimensions: int = 2) -> np.ndarray:
    """`[rows, dimensions]`, the rows on the leading axes of GMLVQ's metric.

    Each axis is an eigenvector of `relevance_matrix`, scaled by the root of its eigenvalue, so
    distances in the picture approximate the model's. The prototypes' mean lies at the origin, and
    `projection(run, run.state.weights)` places them. Gaps are filled from the winner.
    """
    rule = rule_of(run, GMLVQ, X)
    weights = np.asarray(run.state.weights, float)
    rows = checked_rows(X, weights.shape[1], rule.gaps)
    rows = fill_gaps(run, rows) if rule.gaps else rows
    if rule.distance == "cosine":
        rows, weights = (np.asarray(directions(jnp.asarray(table))) for table in (rows, weights))
    axes = _metric_axes(np.asarray(run.state.memory.omega, float), dimensions)
    return (rows - weights.mean(axis=0)) @ axes.T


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
    return rule.topographic_errors(rule.winners(state, X))


def _costs(rule: Map, state: State, X: Array) -> Array:
    return rule.costs(state, X, rule.winners(state, X), rule.prepare_curves(state))


def _distances(rule: PrototypeRule, state: State, X: Array) -> Array:
    table = lax.map(functools.partial(rule.distances, state), X, batch_size=16)
    if rule.distance == "euclidean":
        return jnp.sqrt(table)
    return table / 2 if rule.distance == "cosine" else table


@functools.cache
def _class_distances(classes: int) -> rowwise.RowFunction:
    """A function giving each row's `[classes]` squared distances, and its predicted class."""

    def by_class(rule: PrototypeRule, state: State, X: Array) -> tuple[Array, Array]:
        def one(x: Array) -> Array:
            d = rule.distances(state, x)
            if rule.distance == "dot":  # The shortfall from the greatest activation possible.
                d += jnp.sqrt(jnp.nansum(x**2)) * jnp.linalg.norm(state.weights, axis=1).max()
            return jax.ops.segment_min(jnp.maximum(d, 0), state.codes, classes)

        return lax.map(one, X, batch_size=16), state.codes[rule.respond(state, X)]

    return by_class
