"""Ward's (1963) clustering of points that have masses, in memory linear in the points."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist

#: The time is quadratic, so more points than the first are gathered into as many as the second.
_MOST_EXACT, _GATHERED = 10_000, 2048


def ward(points: np.ndarray, masses: np.ndarray, clusters: int) -> np.ndarray:
    """`[points]`, the cluster of each of `[points, features]`, given their positive masses.

    Each step joins the two clusters with the least `m_a m_b / (m_a + m_b) |mean_a - mean_b|^2`.
    """
    group = np.arange(len(points))
    if len(points) > _MOST_EXACT:
        group = _gather(points, max(_GATHERED, clusters))
        sums = np.stack([np.bincount(group, masses * feature) for feature in points.T], axis=1)
        masses = np.bincount(group, masses)
        points = sums / masses[:, None]
    count = len(points)
    pairs = _joins(points, masses)[: count - clusters]
    joined = coo_array((np.ones(len(pairs)), pairs.T), shape=(count, count))
    return connected_components(joined, directed=False)[1][group]


def _gather(points: np.ndarray, groups: int) -> np.ndarray:
    """`[points]` groups, each around the point farthest from those before, so outliers stay."""
    group, gaps = np.zeros(len(points), int), np.full(len(points), np.inf)
    for number in range(groups):
        center = gaps.argmax()
        squares = cdist(points[center][None], points, "sqeuclidean")[0]
        squares[center] = -1  # It keeps its group, even if other points coincide with it.
        group[squares < gaps] = number
        gaps = np.minimum(gaps, squares)
    return group


def _joins(points: np.ndarray, masses: np.ndarray) -> np.ndarray:
    """`[points - 1, 2]`, a point from each side of every join, the cheapest join first.

    It follows a chain of nearest neighbours until two clusters are each other's nearest.
    """
    means, masses, member = np.array(points, float), np.array(masses, float), np.arange(len(points))
    pairs, costs, chain = [], [], [0]
    for last in range(len(points) - 1, 0, -1):  # The open clusters lie in places 0 to `last`.
        while True:
            a = chain[-1]
            cost = cdist(means[a][None], means[: last + 1], "sqeuclidean")[0]
            cost /= 1 / masses[a] + 1 / masses[: last + 1]
            cost[[a, *chain[:-2]]] = np.inf
            if len(chain) > 1 and cost[b := chain[-2]] <= cost.min():
                break
            chain.append(int(cost.argmin()))
        pairs.append((member[a], member[b]))
        costs.append(cost[b])
        a, b = sorted((a, b))
        masses[a] += masses[b]
        means[a] += (means[b] - means[a]) * masses[b] / masses[a]
        means[b], masses[b], member[b] = means[last], masses[last], member[last]
        chain = [b if place == last else place for place in chain[:-2]] or [0]
    return np.array(pairs, int).reshape(-1, 2)[np.argsort(costs, kind="stable")]
