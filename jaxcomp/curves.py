"""Measuring runs at a checkpoint."""

import functools
from collections.abc import Iterable
from typing import Any

import jax
import numpy as np
from jax import Array, lax

from jaxcomp import checks, xla
from jaxcomp.driver import Checkpoint, first_states, skeleton
from jaxcomp.feeding import Feeder
from jaxcomp.plan import Plan
from jaxcomp.rules.base import Rows, Rule
from jaxcomp.state import State
from jaxcomp.tiles import Tile

_RUNS_AT_ONCE = 32


class Curves:
    """A plan's curves. Each is on held-out rows if there are any, and `train_` then marks the rest.

    Args:
        plan: The job.
        names: The curves wanted, or None for all that the rule has.
    """

    def __init__(self, plan: Plan, names: Iterable[str] | None = None) -> None:
        self.plan = plan
        self.names = None if names is None else (names,) if isinstance(names, str) else tuple(names)
        self.held_out = plan.fold_of_row is not None or len(plan.data.X) > plan.data.given

    def _describe_fold(self, fold: int) -> tuple[np.ndarray, Any]:
        plan, rows = self.plan, self.plan.training_rows[fold]
        trains = np.zeros(len(plan.data.X), bool)
        trains[rows] = True
        table = plan.data.table if len(rows) == plan.data.given else plan.data.table[rows]
        reference = plan.settings.rule.reference(table, plan.units)
        return np.stack([trains, ~trains][: 1 + self.held_out]), reference

    @functools.cached_property
    def _folds(self) -> Any:
        folds = [self._describe_fold(fold) for fold in range(self.plan.shape[2])]
        return jax.tree.map(lambda *leaves: np.stack(leaves), *folds)

    def check_names(self, tile: Tile) -> None:
        """Refuse a name that the rule has no curve for, before any time is spent on training."""
        if self.names:
            rule, states = skeleton(tile.rule), first_states(Feeder(self.plan, tile))
            values = dict.fromkeys(tile.rule.settings(), states.weights[:, 0, 0])
            rows = Rows(self.plan.data.X, self.plan.data.y, *self._folds)
            every = functools.partial(_measure_runs, None)
            known = ["drift", *jax.eval_shape(every, rule, values, states, tile.runs[2], rows)]
            for name in self.names:
                checks.choice("a curve", name, known)

    def measure(self, tile: Tile, checkpoint: Checkpoint) -> dict[str, np.ndarray]:
        """Each curve's `[runs]` values. They are NaN for a run that has overflowed."""
        curves = {}
        if self.names is None or set(self.names) - {"drift"}:
            rule, rows = skeleton(tile.rule), Rows(self.plan.data.X, self.plan.data.y, *self._folds)
            run = checkpoint.values, checkpoint.states, tile.runs[2]
            curves = jax.device_get(_measure(self.names, rule, *run, rows))
        if self.names is None or "drift" in self.names:
            curves["drift"] = checkpoint.drift
        return {name: np.where(checkpoint.overflowed, np.nan, v) for name, v in curves.items()}


def _measure_runs(
    names: tuple[str, ...] | None,
    rule: Rule,
    values: dict[str, Array],
    states: State,
    folds: Array,
    rows: Rows,
) -> dict[str, Array]:
    def measure(run: tuple[dict[str, Array], State, Array]) -> dict[str, Array]:
        values, state, fold = run
        parts, reference = jax.tree.map(lambda all: all[fold], (rows.parts, rows.reference))
        measured = rule.bind(**values).curves(state, Rows(rows.X, rows.y, parts, reference))
        curves = {}
        for name, value in measured.items():
            by_part = value.astype(rows.X.dtype).reshape(-1)
            curves[name] = by_part[-1]
            if len(by_part) > 1:
                curves[f"train_{name}"] = by_part[0]
        return {name: value for name, value in curves.items() if names is None or name in names}

    return lax.map(
        measure, (values, states, folds), batch_size=None if xla.on_cpu() else _RUNS_AT_ONCE
    )


_measure = xla.jit(_measure_runs, static_argnums=0)
