"""Carrying a run on with new rows, for `partial_fit`. Any number of rows shares one compilation."""

import dataclasses
import warnings
from typing import Any

import numpy as np

from jaxcomp.core.large_tables import Table, known_bounds
from jaxcomp.driving import placement
from jaxcomp.planning import data
from jaxcomp.planning.plan import plan_for_rows
from jaxcomp.rules.base import Rule
from jaxcomp.state import State
from jaxcomp.training import Run, cells, scores, single
from jaxcomp.training.train import train


def begin(rule: Rule, X: Table, y: Any, options: dict[str, Any]) -> Run:
    """The run that `train` would make with these options, before its first update."""
    _check_online(rule)
    run = train(rule, X, y, stop=1, progress=False, **options)
    nothing = {"step": np.zeros(0, int)}
    run.state, run.diverged, run.measured, run.calibration = run.start, False, nothing, None
    return run


def learn(run: Run, X: np.ndarray, y: Any, known: np.ndarray) -> Run:
    """The run after one update for each row. `known`, the data's bounds, widens to hold them."""
    rule = run.rule
    _check_online(rule)
    rows = data.checked_rows(X, run.state.weights.shape[1], getattr(rule, "gaps", False))
    codes, classes = _codes(run, y)
    _warn_if_spent(rule, run.state, len(rows))
    known[:] = low, high = known_bounds(np.concatenate([known, known_bounds(X)]))

    batch = data.Data(rows, codes, classes, len(rows), low, high, sampler=None, columns=None)
    plan = plan_for_rows(rule, run.start, run.state, batch)
    with placement.for_training([plan], "auto", X, scored=False):
        outcome = single.carry_out(plan, None, "plain", False, run.state)
        won = cells.extended(run.cells(), rule, outcome.state, rows)
    run = dataclasses.replace(
        run, state=outcome.state, won=won, diverged=run.diverged or outcome.diverged
    )
    if codes is not None:
        run.calibration = scores.Recent.after(run.calibration, rule, run.state, rows, codes)
    return run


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
            stacklevel=5,
        )


def _codes(run: Run, y: Any) -> tuple[Any, Any]:
    """The rows' labels as indices into the classes, and those classes."""
    if run.labels is None:
        return None, None
    classes = np.unique(run.labels)
    codes = data.encode(y, classes)
    if codes.min() < 0:
        unknown = y.tolist()[codes.argmin()]
        raise ValueError(f"y has the label {unknown!r}, but the classes are {classes.tolist()}")
    return codes, classes
