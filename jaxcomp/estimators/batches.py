"""Carrying a run on with new rows, for `partial_fit`. Any number of rows shares one compilation."""

import dataclasses
import warnings
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxcomp import data, divergence, driver, engines, schedules
from jaxcomp.engines.feed import Feed
from jaxcomp.engines.shared import Shared
from jaxcomp.rules.base import Rule
from jaxcomp.state import State
from jaxcomp.training import DivergenceWarning, Run, train

#: Rows are fed this many at a time. It divides `schedules.PAGE`, so no block spans two pages.
_BLOCK = 512


def bounds(X: np.ndarray) -> np.ndarray:
    """`[2, features]`, each column's least and greatest value."""
    return np.array([np.fmin.reduce(X), np.fmax.reduce(X)])


def begin(rule: Rule, X: np.ndarray, y: Any, options: dict[str, Any]) -> Run:
    """The run that `train` would make with these options, before its first update."""
    _check_online(rule)
    run = train(rule, X, y, stop=1, progress=False, **options)
    nothing = {"step": np.zeros(0, int)}
    return dataclasses.replace(run, state=run.start, diverged=False, measured=nothing)


def learn(run: Run, X: np.ndarray, y: Any, known: np.ndarray) -> Run:
    """The run after one update for each row. `known`, the data's `bounds`, widens to hold them."""
    rule, name = run.rule, type(run.rule).__name__
    _check_online(rule)
    rows = data.checked_rows(X, run.state.weights.shape[1], getattr(rule, "gaps", False))
    codes, unit_codes = _codes(run, y)
    _warn_if_spent(rule, run.state, len(rows))
    known[:] = bounds(np.concatenate([known, bounds(X)]))

    state = _advance(rule, run.state.with_labels(None).replace(codes=unit_codes), rows, codes)
    center, radius = rule.home(*known)
    reach, first = (np.linalg.norm(s.weights - center, axis=1).max() for s in (state, run.start))
    diverged = run.diverged or not reach <= divergence.LIMIT * max(first, radius)
    if diverged:
        message = f"{name} diverged by step {int(state.step):,}. Lower the learning rate."
        warnings.warn(message, DivergenceWarning, stacklevel=3)
    state = jax.device_put(state).with_labels(run.labels) if np.isfinite(reach) else run.state
    return dataclasses.replace(run, state=state, diverged=diverged)


def _check_online(rule: Rule) -> None:
    if rule.batch:
        raise ValueError(f"{type(rule).__name__} needs all the rows at once; use fit")


def _warn_if_spent(rule: Rule, state: State, rows: int) -> None:
    steps = int(state.horizon)
    rates = [schedule for name, schedule in rule.settings().items() if name.endswith("rate")]
    if int(state.step) + rows > steps and any(getattr(rate, "end", None) == 0 for rate in rates):
        warnings.warn(
            f"{type(rule).__name__}'s rate falls to 0 at step {steps:,}, so later rows teach it "
            "next to nothing; raise steps, or give it a schedule that ends above 0",
            stacklevel=4,
        )


def _codes(run: Run, y: Any) -> tuple[Any, Any]:
    """The rows' labels and the units', as indices into the classes."""
    if run.labels is None:
        return None, None
    classes = np.unique(run.labels)
    codes = data.encode(y, classes)
    if codes.min() < 0:
        unknown = y.tolist()[codes.argmin()]
        raise ValueError(f"y has the label {unknown!r}, but the classes are {classes.tolist()}")
    return codes, data.encode(run.labels, classes)


def _advance(rule: Rule, state: State, rows: np.ndarray, codes: Any) -> State:
    first, horizon = int(state.step), int(state.horizon)
    states = jax.tree.map(lambda leaf: np.asarray(leaf, _precision(leaf))[None], state)
    order: Any = np.arange(_BLOCK, dtype=np.int32)[:, None]
    for block in range(first - first % _BLOCK, first + len(rows), _BLOCK):
        shown = block - first + order[:, 0]
        X, y = jax.tree.map(lambda all, at=shown: all.take(at, 0, mode="clip"), (rows, codes))
        settings: dict[str, Any] = {
            name: Shared(_values(schedule, block, horizon).astype(rows.dtype))
            for name, schedule in rule.settings().items()
        }
        span = max(first - block, 0), min(first + len(rows) - block, _BLOCK)
        feed = Feed(X, y, Shared(order), settings, np.zeros_like(rows[0]), *span)
        states = engines.advance("plain", driver.skeleton(rule), states, feed)
    return jax.tree.map(lambda leaf: np.asarray(leaf)[0], states)


def _values(schedule: schedules.Schedule, block: int, horizon: int) -> np.ndarray:
    """`[_BLOCK, 1]`, the schedule from step `block` on. Past its end, the last value holds."""
    begin = min(block, horizon - 1)
    values = schedules.tabulate(schedule, begin, min(block + _BLOCK, horizon), horizon)
    return np.pad(values, (0, _BLOCK - len(values)), "edge")[:, None]


def _precision(leaf: Any) -> Any:
    """A model may have been saved in the other precision."""
    return jnp.result_type(float) if leaf.dtype.kind == "f" else leaf.dtype
