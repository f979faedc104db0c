"""Measuring runs at a checkpoint."""

import functools
from collections.abc import Collection, Iterable
from typing import Any

import jax
import numpy as np
from jax import Array

from jaxcomp.core import checks, devices, xla
from jaxcomp.driving.driver import Checkpoint, skeleton
from jaxcomp.driving.tiles import Tile
from jaxcomp.planning.plan import Plan
from jaxcomp.rules.base import Rows, Rule
from jaxcomp.state import State

#: The share of an accelerator's memory that measuring a tile may take.
_SHARE = 1 / 10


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
        reference = plan.axes.rule.reference(table, plan.units)
        return np.stack([trains, ~trains][: 1 + self.held_out]), reference

    @functools.cached_property
    def _folds(self) -> Any:
        folds = [self._describe_fold(fold) for fold in range(self.plan.shape[2])]
        return jax.tree.map(lambda *leaves: np.stack(leaves), *folds)

    def checked_names(self) -> Collection[str]:
        """The curves that will be recorded, found before any time is spent on training."""
        if self.names is not None and set(self.names) <= {"drift"}:
            return self.names
        with devices.host():
            known, rows = {"drift"}, Rows(*self.plan.data.placed(), *self._folds)
        for settings in self.plan.axes.groups():
            rule = self.plan.axes[settings[0]]
            values = dict.fromkeys(rule.settings(), np.zeros((), rows.X.dtype))
            known |= set(
                jax.eval_shape(_curves, skeleton(rule), values, self.plan.example(rule), 0, rows)
            )
        for name in self.names or ():
            checks.choice("a curve", name, sorted(known))
        return self.names or known

    def measure(self, tile: Tile, checkpoints: Iterable[Checkpoint]) -> dict[str, np.ndarray]:
        """Each curve's `[runs, checkpoints]` values. They are NaN once a run has overflowed."""
        rule, rows = (
            skeleton(tile.rule),
            Rows(*self.plan.data.placed(), *jax.device_put(self._folds)),
        )
        batch = None if devices.on_cpu() else self._runs_at_once()
        measures, overflowed = [], []
        for _, health, values in checkpoints:
            curves = {}
            if self.names is None or set(self.names) - {"drift"}:
                curves = _measure(
                    self.names, batch, rule, values, health.states, tile.runs[2], rows
                )
            if self.names is None or "drift" in self.names:
                curves["drift"] = health.drift
            measures.append(curves)
            overflowed.append(health.overflowed)
        # Nothing was read back until now, so the device never had to wait for the host.
        measures, overflowed = jax.device_get((measures, overflowed))
        return {
            name: np.where(overflowed, np.nan, [one[name] for one in measures]).T
            for name in measures[0]
        }

    def _runs_at_once(self) -> int:
        """As many as an accelerator could hold a table for, of rows by units or by features."""
        X = self.plan.data.X
        table = len(X) * max(self.plan.units, X.shape[1], 16) * X.itemsize
        return max(1, int(_SHARE * devices.memory() / table))


def _curves(
    rule: Rule, values: dict[str, Array], state: State, fold: Array, rows: Rows
) -> dict[str, Array]:
    parts, reference = jax.tree.map(lambda all: all[fold], (rows.parts, rows.reference))
    curves = {}
    for name, value in (
        rule.bind(**values).curves(state, Rows(rows.X, rows.y, parts, reference)).items()
    ):
        by_part = value.astype(rows.X.dtype).reshape(-1)
        curves[name] = by_part[-1]
        if len(by_part) > 1:
            curves[f"train_{name}"] = by_part[0]
    return curves


@functools.partial(xla.jit, static_argnums=(0, 1))
def _measure(
    names: tuple[str, ...] | None,
    batch: int | None,
    rule: Rule,
    values: dict[str, Array],
    states: State,
    folds: Array,
    rows: Rows,
) -> dict[str, Array]:
    def wanted(run: tuple[dict[str, Array], State, Array]) -> dict[str, Array]:
        curves = _curves(rule, *run, rows)
        return {name: value for name, value in curves.items() if names is None or name in names}

    return xla.map_rows(wanted, (values, states, folds), batch)
