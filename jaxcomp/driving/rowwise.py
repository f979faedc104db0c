"""Applying a compiled function to any number of rows, in bounded memory and on all cores."""

import threading
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxcomp import schedules
from jaxcomp.core import compiling
from jaxcomp.core.large_tables import Table, joined
from jaxcomp.driving import placement, workers
from jaxcomp.planning.data import checked_rows, for_model
from jaxcomp.rules.base import Rule
from jaxcomp.state import State

#: Rows go a few or many at a time, so a model needs at most two compiled shapes.
_FEW_ROWS, _FEWEST_MANY, _MOST_MANY, _VALUES = 256, 2048, 16_384, 2**19
#: Past this many calls with few rows, one with many is quicker.
_MOST_CALLS = 12

RowFunction = Callable[[Any, State, jax.Array], Any]

_compiled = compiling.jit(
    lambda function, rule, state, X: function(rule, state, X), static_argnums=0
)


def apply(function: RowFunction, rule: Rule, state: State, X: Any) -> Any:
    """`function(rule, state, X)` as NumPy arrays, for `[rows, features]` data, which it checks.

    The function's results must have rows on their leading axis. Define it once, at the top of a
    module, since each new function is compiled anew. A row with no values gets -1 or NaN.
    """
    table = for_model(X, state.weights.shape[1])
    with placement.for_rows(X, len(table), table.shape[1], len(state.weights)):
        return _apply(function, rule, state, table)


def _apply(function: RowFunction, rule: Rule, state: State, table: Table) -> Any:
    (count, features), dtype = table.shape, jnp.result_type(float)
    many = int(np.clip(_VALUES // features, _FEWEST_MANY, _MOST_MANY)) // _FEW_ROWS * _FEW_ROWS
    size = _FEW_ROWS if count <= min(many // 2, _MOST_CALLS * _FEW_ROWS) else many
    gaps = getattr(rule, "gaps", False)
    numbers = _settings(rule, state)
    bound, state = rule.bind(**numbers), state.replace(classes=None)
    state = state.replace(weights=jax.device_put(np.asarray(state.weights, dtype)))

    def read(begin: int) -> np.ndarray:
        return checked_rows(table[begin : begin + size], features, gaps, first=begin)

    own = threading.local()  # Each worker fills one batch again and again, which JAX shares.

    def work(begin: int, stop: threading.Event) -> Any:
        rows = read(begin)
        if not hasattr(own, "batch"):
            own.batch = joined([rows[:0]], size, dtype)
        own.batch[: len(rows)], own.batch[len(rows) :] = rows, 0
        result = _compiled(function, bound, state, own.batch)
        result = jax.tree.map(lambda values: np.asarray(values)[: len(rows)], result)
        if gaps and (empty := np.isnan(rows).all(axis=1)).any():
            return jax.tree.map(lambda values: _unanswered(values, empty), result)
        return result

    begins = range(0, count, size)
    try:
        parts = dict(workers.run_all(work, begins))
    except ValueError:  # Whichever worker found a bad cell, the message names the first.
        for begin in begins:
            read(begin)
        raise
    return jax.tree.map(lambda *chunks: np.concatenate(chunks), *(parts[begin] for begin in begins))


def _unanswered(values: np.ndarray, empty: np.ndarray) -> np.ndarray:
    return np.where(empty, -1 if values.dtype.kind == "i" else np.nan, values.T).T


def of_winners(values: np.ndarray, winners: np.ndarray) -> np.ndarray:
    """Each winner's entry among `[units, ...]` values. With no winner, it is NaN or else None."""
    found = values[winners]
    if (lacking := winners < 0).any():
        found = found if found.dtype.kind == "f" else found.astype(object)
        found[lacking] = np.nan if found.dtype.kind == "f" else None
    return found


def answered(answers: np.ndarray) -> np.ndarray:
    """`[rows]`, whether each of `of_winners`' results is an answer."""
    lacking = (answers != answers) | (answers == np.array(None))
    return ~lacking.reshape(len(answers), -1).any(axis=1)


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
