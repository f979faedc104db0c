"""Reading a trained map: its U-matrix, planes, hits, labels and clusters.

The pictures (`u_matrix`, `component_planes`, `hits`) have the grid's `[rows, columns]`, or
`[units]` if there is no lattice. Labels and clusters are `[units]`, so that winners index them.
All but `u_matrix` and `component_planes` also take prototypes that have no grid.
"""

import dataclasses

import numpy as np
from numpy.typing import ArrayLike

from jaxcomp import metrics
from jaxcomp.core import checks
from jaxcomp.core.distances import directions
from jaxcomp.planning.data import checked_labels
from jaxcomp.rules.prototype import PrototypeRule
from jaxcomp.rules.som import Map
from jaxcomp.training import Run


def u_matrix(run: Run) -> np.ndarray:
    """`[rows, columns]`, each unit's mean distance to its neighbours, or 0 if it has none.

    High values mark the borders between clusters. Under "cosine" the distance is `1 - cos`.
    """
    rule = metrics.rule_of(run, Map)
    rule.grid.check_neighbors()
    edges, units = rule.grid.edges(), rule.grid.units
    points = _points(run)
    lengths = np.linalg.norm(points[edges[:, 0]] - points[edges[:, 1]], axis=1)
    lengths = lengths**2 / 2 if rule.distance == "cosine" else lengths
    totals = np.bincount(edges.ravel(), np.repeat(lengths, 2), units)
    return rule.grid.arrange(totals / np.bincount(edges.ravel(), minlength=units).clip(1))


def component_planes(run: Run) -> np.ndarray:
    """`[features, rows, columns]`, each feature's weights across the map."""
    return metrics.rule_of(run, Map).grid.arrange(np.array(run.state.weights).T)


def hits(run: Run, X: ArrayLike) -> np.ndarray:
    """`[rows, columns]`, how many rows of X each unit wins."""
    counts = np.bincount(metrics.winners(run, X), minlength=len(run.state.weights))
    return run.rule.grid.arrange(counts) if isinstance(run.rule, Map) else counts


def class_hits(run: Run, X: ArrayLike, y: ArrayLike) -> np.ndarray:
    """`[units, classes]`, how many rows of each class each unit wins, in sorted class order."""
    return _votes(run, X, y)[1]


def label_units(run: Run, X: ArrayLike, y: ArrayLike) -> np.ndarray:
    """`[units]`, the commonest label among each unit's rows. A tie goes to the first in order.

    A unit that wins no row takes the label of the nearest prototype that wins some, so
    `label_units(run, X, y)[run.predict(new)]` gives every new row a class.
    """
    classes, votes = _votes(run, X, y)
    source, hit = np.arange(len(votes)), votes.any(axis=1)
    if not hit.all():
        # Copies of a labeled unit stand in for the empty ones, which keeps the compiled shape.
        source[~hit] = hit.argmax()
        weights = np.asarray(run.state.weights)
        labeled = dataclasses.replace(run, state=run.state.replace(weights=weights[source]))
        source[~hit] = source[metrics.winners(labeled, weights[~hit])]
    return classes[votes.argmax(axis=1)[source]]


def cluster_units(run: Run, clusters: int) -> np.ndarray:
    """`[units]`, each unit's cluster by Ward's method on the weights, numbered as first met."""
    from sklearn.cluster import AgglomerativeClustering  # Slow to import.

    points = _points(run)
    units = len(points)
    if checks.count("clusters", clusters) > units:
        raise ValueError(f"clusters must be at most the {units} units, not {clusters}")
    if clusters == 1:
        return np.zeros(units, int)
    checks.fits_in_memory(f"clustering {units:,} units", 8 * units**2, "use a smaller map")
    found = AgglomerativeClustering(clusters).fit_predict(points)
    _, first = np.unique(found, return_index=True)
    return first.argsort().argsort()[found]


def cluster_rows(run: Run, X: ArrayLike, clusters: int) -> np.ndarray:
    """`[rows]`, the cluster of each row's winner, as `cluster_units` numbers them."""
    return cluster_units(run, clusters)[metrics.winners(run, X)]


def _points(run: Run) -> np.ndarray:
    """`[units, features]`, the weights as the rule compares them."""
    cosine = metrics.rule_of(run, PrototypeRule).distance == "cosine"
    return np.asarray(directions(run.state.weights) if cosine else run.state.weights, float)


def _votes(run: Run, X: ArrayLike, y: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    winners = metrics.winners(run, X)
    classes, codes = np.unique(checked_labels(y, len(winners), "y"), return_inverse=True)
    units, count = len(run.state.weights), len(classes)
    checks.fits_in_memory(f"counting {count:,} classes", 8 * units * count, "bin y first")
    votes = np.zeros((units, count), int)
    np.add.at(votes, (winners, codes), 1)
    return classes, votes
