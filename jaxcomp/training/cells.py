"""How many rows each prototype wins, and where they lie."""

from collections.abc import Callable
from typing import Any

import numpy as np
from jax import Array

from jaxcomp.core.large_tables import slabs
from jaxcomp.driving import rowwise
from jaxcomp.planning.data import as_table
from jaxcomp.planning.plan import Plan
from jaxcomp.rules.prototype import PrototypeRule
from jaxcomp.rules.som import Map
from jaxcomp.state import State

#: `[units]` counts of rows, and their `[units, features]` means as the rule compares them.
Cells = tuple[np.ndarray, np.ndarray]

#: In a stream, a row's count falls by a factor of e over this many later rows for each unit.
_REMEMBERED = 100


def measure(
    rule: PrototypeRule, state: State, X: Any, weight: Any = None, winners: Any = None
) -> Cells:
    """Each unit's share of `[rows, features]`, by any `[rows]` weight. The winner fills a gap."""
    winners = rowwise.apply(_winners, rule, state, X) if winners is None else winners
    table, weights = as_table(X, "X"), np.asarray(state.weights)
    if winners.min() < 0:
        weight, winners = (winners >= 0) * (1 if weight is None else weight), winners.clip(0)
    counts, sums = np.bincount(winners, weight, len(weights)), np.zeros(weights.shape)
    for some in slabs(table):
        rows = np.where(np.isnan(slab := table[some]), weights[winners[some]], slab)
        if rule.distance == "cosine":
            lengths = np.linalg.norm(rows, axis=1, keepdims=True)
            rows = rows / np.where(lengths > 0, lengths, 1)
        rows = rows if weight is None else rows * weight[some, None]
        places = winners[some, None] * weights.shape[1] + np.arange(weights.shape[1])
        np.add.at(sums.ravel(), places.ravel(), rows.astype(float).ravel())  # Quick only if flat.
    return counts, (sums / np.where(counts > 0, counts, 1)[:, None]).astype(weights.dtype)


def deferred(plan: Plan, state: State) -> Callable[[], Cells] | None:
    """For a map, a function that measures its training rows."""
    rule, pools = plan.settings.rule, plan.pools
    if not isinstance(rule, Map):
        return None
    return lambda: measure(rule, state, pools.training(0)[0], pools.weight(0))


def extended(before: Cells | None, rule: Any, state: State, X: np.ndarray) -> Cells | None:
    """Any cells, after a further batch. Earlier rows fade, since the units have moved since."""
    if before is None:
        return None
    counts, means = measure(rule, state, X)
    total = counts + before[0] * np.exp(-len(X) / (_REMEMBERED * len(counts)))
    total[total < 0.01] = 0
    share = np.divide(counts, total, out=np.zeros_like(total), where=total > 0)
    return total, (before[1] + share[:, None] * (means - before[1])).astype(means.dtype)


def _winners(rule: PrototypeRule, state: State, X: Array) -> Array:
    return rule.winners(state, X).units[0]
