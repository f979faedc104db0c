"""How many rows each prototype wins, and where they lie."""

from typing import Any

import numpy as np
from jax import Array

from jaxcomp.driving import rowwise
from jaxcomp.planning.data import numbers
from jaxcomp.rules.prototype import PrototypeRule
from jaxcomp.state import State

#: `[units]` counts of rows, and their `[units, features]` means as the rule compares them.
Cells = tuple[np.ndarray, np.ndarray]


def measure(rule: PrototypeRule, state: State, X: Any) -> Cells:
    """Each unit's share of `[rows, features]`. A gap counts as the winner's weight."""
    winners, table = rowwise.apply(_winners, rule, state, X), numbers(X, "X")
    weights = np.asarray(state.weights)
    rows = np.where(np.isnan(table), weights[winners], table)
    if rule.distance == "cosine":
        lengths = np.linalg.norm(rows, axis=1, keepdims=True)
        rows = rows / np.where(lengths > 0, lengths, 1)
    counts, sums = np.bincount(winners, minlength=len(weights)), np.zeros(weights.shape)
    np.add.at(sums, winners, rows)
    return counts, (sums / counts.clip(1)[:, None]).astype(weights.dtype)


def _winners(rule: PrototypeRule, state: State, X: Array) -> Array:
    return rule.winners(state, X).units[0]
