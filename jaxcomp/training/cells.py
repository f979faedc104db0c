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


def measure(rule: PrototypeRule, state: State, X: Any) -> Cells:
    """Each unit's share of `[rows, features]`. A gap counts as the winner's weight."""
    winners, table = rowwise.apply(_winners, rule, state, X), as_table(X, "X")
    weights = np.asarray(state.weights)
    counts, sums = np.bincount(winners, minlength=len(weights)), np.zeros(weights.shape)
    for some in slabs(table):
        rows = np.where(np.isnan(slab := table[some]), weights[winners[some]], slab)
        if rule.distance == "cosine":
            lengths = np.linalg.norm(rows, axis=1, keepdims=True)
            rows = rows / np.where(lengths > 0, lengths, 1)
        places = winners[some, None] * weights.shape[1] + np.arange(weights.shape[1])
        np.add.at(sums.ravel(), places.ravel(), rows.astype(float).ravel())  # Quick only if flat.
    return counts, (sums / counts.clip(1)[:, None]).astype(weights.dtype)


def deferred(plan: Plan, state: State) -> Callable[[], Cells] | None:
    """For a map, a function that measures its training rows."""
    rule, pools = plan.settings.rule, plan.pools
    return (lambda: measure(rule, state, pools.training(0)[0])) if isinstance(rule, Map) else None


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
