"""Applying a compiled function to any number of rows, in bounded memory and on all cores."""

import threading
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxcomp import schedules
from jaxcomp.core import xla
from jaxcomp.driving import placement, workers
from jaxcomp.planning.data import checked_rows
from jaxcomp.rules.base import Rule
from jaxcomp.state import State

#: Rows are padded to one of these counts, so a model needs at most two compiled shapes.
_FEW_ROWS, _MANY_ROWS = 256, 8192

RowFunction = Callable[[Any, State, jax.Array], Any]

_compiled = xla.jit(lambda function, rule, state, X: function(rule, state, X), static_argnums=0)


def apply(function: RowFunction, rule: Rule, state: State, X: Any) -> Any:
    """`function(rule, state, X)` as NumPy arrays, for checked `[rows, features]` data.

    The function's results must have rows on their leading axis. Define it once, at the top of a
    module, since each new function is compiled anew.
    """
    table = checked_rows(X, state.weights.shape[1], getattr(rule, "gaps", False))
    with placement.for_rows(X, len(table), table.shape[1], len(state.weights)):
        return _apply(function, rule, state, table)


def _apply(function: RowFunction, rule: Rule, state: State, table: np.ndarray) -> Any:
    size = _FEW_ROWS if len(table) <= _MANY_ROWS else _MANY_ROWS
    numbers = _settings(rule, state)
    bound, state = rule.bind(**numbers), state.replace(classes=None)
    state = state.replace(weights=jax.device_put(np.asarray(state.weights, table.dtype)))

    def work(begin: int, stop: threading.Event) -> Any:
        rows = table[begin : begin + size]
        padded = rows if len(rows) == size else np.resize(rows, (size, rows.shape[1]))
        result = _compiled(function, bound, state, padded)
        return jax.tree.map(lambda values: np.asarray(values)[: len(rows)], result)

    begins = range(0, len(table), size)
    parts = dict(workers.run_all(work, begins))
    return jax.tree.map(lambda *chunks: np.concatenate(chunks), *(parts[begin] for begin in begins))


def _settings(rule: Rule, state: State) -> dict[str, Any]:
    """Each setting's value at the state's latest step."""
    horizon = int(state.horizon)
    step = min(max(int(state.step) - 1, 0), horizon - 1)
    return {
        name: schedules.tabulate(schedule, step, step + 1, horizon)[0].astype(
            jnp.result_type(float)
        )
        for name, schedule in rule.settings().items()
    }
