"""A checked description of a job: its data, runs, starts, length and checkpoints."""

import dataclasses
import functools
from collections.abc import Iterable, Mapping
from typing import Any

import jax
import numpy as np
from jax import Array

from jaxcomp import schedules
from jaxcomp.core import checks, devices
from jaxcomp.planning.axes import Axes
from jaxcomp.planning.data import Data, prepare
from jaxcomp.planning.limits import check_size
from jaxcomp.planning.sample_order import SAMPLINGS, Stream, assign_folds
from jaxcomp.planning.starts import GivenStart, MadeStarts, Starts
from jaxcomp.rules.base import Rule
from jaxcomp.rules.prototype import MISSING, PrototypeRule
from jaxcomp.state import State


@dataclasses.dataclass(frozen=True)
class Plan:
    """One run for each setting, seed and fold. Runs of one seed and fold share start and samples.

    Attributes:
        fold_of_row: `[rows]`, the fold that holds out each row, or None.
        training_rows: For each fold, the rows that it trains on.
        checkpoints: The step counts at which runs are measured. The last is where they end.
        in_turn_from: If the rows come once each and in order, the step of the first.
    """

    axes: Axes
    data: Data
    seeds: list[int]
    fold_of_row: np.ndarray | None
    training_rows: list[np.ndarray]
    starts: Starts
    steps: int
    checkpoints: list[int]
    sampling: str
    order: np.ndarray | None
    in_turn_from: int | None = None

    @property
    def shape(self) -> tuple[int, int, int]:
        """The numbers of settings, seeds and folds."""
        return len(self.axes), len(self.seeds), len(self.training_rows)

    @property
    def units(self) -> int:
        """The number of units in each run."""
        return self.starts.units

    @functools.cached_property
    def fold_table(self) -> np.ndarray | None:
        """`[folds, rows]`, `training_rows` filled out to one length. None without folds."""
        if self.fold_of_row is None:
            return None
        longest = max(map(len, self.training_rows))
        return np.array([np.resize(rows, longest) for rows in self.training_rows], np.int32)

    def example(self, rule: Rule) -> State:
        """The shapes and types in the state of one of this rule's runs."""
        weights = jax.ShapeDtypeStruct((self.units, self.data.X.shape[1]), self.data.X.dtype)
        numbers = rule.bind(**dict.fromkeys(rule.settings(), 0.0))
        return _initial.eval_shape(numbers, weights, self.starts.codes(0))

    def stream(self, seed: int, fold: int) -> Any:
        """Sliced by steps, it gives positions in the fold's training rows."""
        if self.order is not None:
            return self.order
        return Stream(len(self.training_rows[fold]), seed, self.sampling)


@jax.jit
def _initial(rule: Rule, weights: Array, codes: Array | None) -> State:
    return rule.init(weights, codes)


def make_plan(
    rule: Rule,
    X: Any,
    y: Any,
    *,
    units: Any,
    steps: int | None,
    seeds: Iterable[int],
    start: Any,
    order: Any,
    valid: Any,
    checkpoints: Any,
    sampling: str,
    missing: str | None,
    folds: int | None = None,
    over: Mapping[str, Any] | None = None,
) -> Plan:
    """Check the arguments of `train` or `sweep` and fill in their defaults."""
    rule = _with_missing(rule, missing)
    axes = Axes.over(rule, over)
    checks.choice("sampling", sampling, SAMPLINGS)
    seeds = [checks.count("a seed", seed, least=0) for seed in seeds]
    if not seeds or len(set(seeds)) < len(seeds):
        raise ValueError(f"seeds must be a count or a list of different seeds, not {seeds}")
    with devices.host():
        data = _data(rule, X, y, valid, start, stratify=folds is not None)

    fold_of_row, training_rows = None, [np.arange(data.given)]
    if folds is not None:
        if valid is not None or order is not None or data.sampler is not None:
            raise ValueError("folds cannot be combined with valid, order or a sampler")
        fold_of_row = assign_folds(data.given, checks.count("folds", folds, least=2), data.y)
        training_rows = [np.flatnonzero(fold_of_row != fold) for fold in range(folds)]

    if isinstance(start, str | None):
        starts: Starts = MadeStarts(start or rule.default_start, rule, data, units, training_rows)
    else:
        starts = GivenStart(start, rule, data, units)

    order = None if order is None else _checked_order(order, rule, data)
    given = _length(steps, axes, order)
    steps = given or rule.default_steps(data.table, starts.units)
    check_size(rule, data, starts, steps, by_default=given is None)
    checkpoints = _checkpoints(checkpoints, steps)
    _check_functions(axes, steps)
    return Plan(
        axes=axes,
        data=data,
        seeds=seeds,
        fold_of_row=fold_of_row,
        training_rows=training_rows,
        starts=starts,
        steps=steps,
        checkpoints=checkpoints,
        sampling="independent" if data.sampler else sampling,
        order=order,
    )


def plan_for_rows(rule: Rule, start: State, now: State, data: Data) -> Plan:
    """The plan that carries a run on from `now` with one update for each row, in order.

    It may pass the run's horizon, where the schedules keep their last values.
    """
    return Plan(
        axes=Axes.over(rule, None),
        data=data,
        seeds=[0],
        fold_of_row=None,
        training_rows=[np.arange(data.given)],
        starts=GivenStart(start, rule, data, None),
        steps=int(now.horizon),
        checkpoints=[checks.count("the step reached", int(now.step) + data.given)],
        sampling="given",
        order=None,
        in_turn_from=int(now.step),
    )


def _with_missing(rule: Rule, missing: str | None) -> Rule:
    if not isinstance(rule, Rule):
        raise TypeError(f"rule must be a rule such as jaxcomp.LVQ1(), not {rule!r}")
    if missing is None:
        return rule
    checks.choice("missing", missing, MISSING)
    if isinstance(rule, PrototypeRule):
        return rule.replace(missing=missing)
    if missing == "ignore":
        raise ValueError(f"{type(rule).__name__} cannot ignore missing values; fill them first")
    return rule


def _data(rule: Rule, X: Any, y: Any, valid: Any, start: Any, stratify: bool) -> Data:
    gaps = isinstance(rule, PrototypeRule) and rule.gaps
    if rule.batch and callable(X):
        raise ValueError(f"{type(rule).__name__} needs a table, not a sampler")
    if not rule.supervised:
        return prepare(X, y if stratify else None, valid, gaps)
    data = prepare(X, y, valid, gaps, start.labels if isinstance(start, State) else None)
    if data.y is None:
        remedy = "have the sampler return (x, label)" if data.sampler else "pass y"
        raise ValueError(f"{type(rule).__name__} needs labels: {remedy}")
    count = len(data.classes)
    if (
        data.classes.dtype.kind == "f"
        and count > max(20, data.given / 2)
        and (data.classes % 1).any()
    ):
        raise ValueError(
            f"y has {count:,} different fractional values in {data.given:,} rows, so it is a "
            f"measurement; {type(rule).__name__} needs classes"
        )
    if count < 2:
        raise ValueError(
            f"y has only one class, {data.classes.tolist()[0]!r}; "
            f"{type(rule).__name__} needs two or more"
        )
    return data


def _checked_order(order: Any, rule: Rule, data: Data) -> np.ndarray:
    if rule.batch or data.sampler is not None:
        raise ValueError("order is for online training on a table")
    rows = np.asarray(order)
    if rows.ndim != 1 or not rows.size or rows.dtype.kind not in "iu":
        raise ValueError(f"order must list row numbers, not be {rows.dtype} of shape {rows.shape}")
    if rows.min() < 0 or rows.max() >= data.given:
        wrong = rows.min() if rows.min() < 0 else rows.max()
        raise ValueError(f"order names row {wrong}, but X has rows 0 to {data.given - 1}")
    return rows


def _length(steps: int | None, axes: Axes, order: np.ndarray | None) -> int | None:
    """The number of steps, on which `steps`, `order` and any array schedules must agree."""
    claims = [] if steps is None else [("steps", checks.count("steps", steps))]
    claims += [] if order is None else [("order", len(order))]
    for field in filter(axes.rule.is_setting, axes.rule.fields()):
        claims += [(field, len(v)) for v in axes.candidates(field) if isinstance(v, np.ndarray)]
    for name, length in claims:
        if length != claims[0][1]:
            raise ValueError(f"{name} has {length} steps, but {claims[0][0]} gives {claims[0][1]}")
    return claims[0][1] if claims else None


def _checkpoints(checkpoints: Any, steps: int) -> list[int]:
    if not isinstance(checkpoints, Iterable):
        count = min(checks.count("checkpoints", checkpoints), steps)
        checks.fits_in_memory(f"{count:,} checkpoints", 1000 * count, "use fewer checkpoints")
        return [-(-steps * index // count) for index in range(1, count + 1)]
    chosen = {
        checks.count("a checkpoint", step, least=0) for step in np.asarray(checkpoints).tolist()
    }
    if max(chosen, default=0) > steps:
        raise ValueError(f"checkpoint {max(chosen)} lies past the run's {steps} steps")
    return sorted(chosen | {steps})


def _check_functions(axes: Axes, steps: int) -> None:
    """Check both ends of each Optax schedule. The steps between are checked as they are reached."""
    for field in filter(axes.rule.is_setting, axes.rule.fields()):
        for index, schedule in enumerate(axes.candidates(field)):
            if schedules.is_function(schedule):
                for number in {0, (steps - 1) // schedules.PAGE}:
                    axes.page(field, index, number, steps)
