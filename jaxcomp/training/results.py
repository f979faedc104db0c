"""Putting what a sweep's runs produce into a labelled dataset."""

import functools
import importlib.metadata
import json
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from jaxcomp import schedules
from jaxcomp.core import devices
from jaxcomp.planning.axes import JOB, field_for, labels_for
from jaxcomp.planning.folds import nested_order
from jaxcomp.planning.plan import Plan
from jaxcomp.planning.study import Study
from jaxcomp.training import recipe
from jaxcomp.training.table import Table

if TYPE_CHECKING:
    import xarray

#: The version of the names and dimensions in a sweep's results.
FORMAT_VERSION = 2

_DIMENSIONS = {
    "diverged": (),
    "rate_factor": (),
    "weights": ("unit", "feature"),
    "trajectory": ("step", "unit", "feature"),
    "memory": ("memory_value",),
}

Variable = tuple[tuple[str, ...], np.ndarray]


def as_dataset(table: Table) -> "xarray.Dataset":
    """The finished table, with a dimension for each axis, then `seed` and any `fold`."""
    import xarray  # Slow to import, and many programs never need it.

    study = table.study
    axes: dict[str, Any] = {**study.axes.labels, "seed": study.plans[0].seeds}
    axes |= {"fold": range(len(study.folds))} if study.has_folds else {}
    copies = np.flatnonzero(study.same_as != np.arange(len(study.same_as)))
    variables: dict[str, Variable] = {}
    for name, values in table.arrays.items():
        by_setting = values.reshape(len(study.same_as), -1)
        by_setting[copies] = by_setting[study.same_as[copies]]
        shape = (*map(len, axes.values()), *values.shape[1:])
        variables[name] = (*axes, *_DIMENSIONS.get(name, ("step",))), values.reshape(shape)
    variables |= _of_plans(study, table.units) | _of_folds(study)
    if len(copies):
        variables["same_as"] = tuple(study.axes.labels), study.same_as.reshape(study.axes.shape)
    coordinates = {**axes, **_of_entries(study), "step": study.checkpoints}
    return xarray.Dataset(
        variables,
        coordinates,
        _provenance(study) | recipe.write(study, [curves.names for curves in table.curves]),
    )


def _of_plans(study: Study, units: int) -> dict[str, Variable]:
    """What is the same for all runs of a plan and a fold."""
    plan_of = np.zeros(len(study.same_as), int)
    for number, settings in enumerate(study.numbers):
        plan_of[settings] = number
    plan_of = plan_of[study.same_as].reshape(study.axes.shape)

    def variable(
        of_fold: Callable[[Plan, int], Any], *inner: str, by_fold: bool = True
    ) -> Variable:
        """It has only those dimensions of settings along which it changes."""
        folds = range(len(study.folds) if by_fold else 1)
        each = np.array([[of_fold(plan, fold) for fold in folds] for plan in study.plans])
        kinds = np.unique(each.reshape(len(each), -1).view(np.uint8), axis=0, return_inverse=True)[
            1
        ]
        kinds = kinds.ravel()[plan_of]
        changes = [bool(np.diff(kinds, axis=axis).any()) for axis in range(kinds.ndim)]
        values = each[plan_of[tuple(slice(None) if change else 0 for change in changes)]]
        outer = tuple(
            name for name, change in zip(study.axes.labels, changes, strict=True) if change
        )
        if by_fold and study.has_folds:
            return (*outer, "fold", *inner), values
        return (*outer, *inner), values.squeeze(len(outer))

    def labels(plan: Plan, fold: int) -> np.ndarray:
        classes = storable(plan.data.classes)
        known = plan.codes(fold) if plan.rule.supervised else np.zeros(0, int)
        blank = {"f": np.nan, "i": -1, "U": ""}.get(classes.dtype.kind, classes[0])
        return np.append(classes[known], np.full(units - len(known), blank, classes.dtype))

    variables = {
        "length": variable(lambda plan, _: plan.steps, by_fold=False),
        "training_rows": variable(lambda plan, fold: len(plan.pools.folds[fold].train)),
        "held_out_rows": variable(lambda plan, fold: len(plan.pools.folds[fold].test)),
    }
    if any(plan.rule.supervised for plan in study.plans):
        variables["labels"] = variable(labels, "unit")
    if any(plan.pools.rescales for plan in study.plans):
        variables["offset"] = variable(lambda plan, fold: plan.pools.scalings[fold, 0], "feature")
        variables["scale"] = variable(lambda plan, fold: plan.pools.scalings[fold, 1], "feature")
    return variables


def _of_folds(study: Study) -> dict[str, Variable]:
    """Which rows each fold trains on: all those of rank 0 and up, or those of rank under `rows`."""
    data, folds = study.plans[0].data, study.folds
    if not study.has_folds and "rows" not in study.axes.values:
        return {}
    rank = np.full((len(folds), data.given), -2, np.int32)
    for number, fold in enumerate(folds):
        rank[number, fold.test[fold.test < data.given]] = -1
        rows = nested_order(fold, number, data.y) if "rows" in study.axes.values else fold.train
        rank[number, rows] = np.arange(len(rows))
    if not study.has_folds:
        return {"row_rank": (("row",), rank[0])}
    variables: dict[str, Variable] = {"row_rank": (("fold", "row"), rank)}
    if rank.min() == -1 and ((rank == -1).sum(axis=0) == 1).all():
        variables["fold_of_row"] = ("row",), (rank == -1).argmax(axis=0)
    return variables


def _of_entries(study: Study) -> dict[str, Variable]:
    """For a list of settings, each argument's value along the dimension `setting`."""
    variables: dict[str, Variable] = {}
    for name, column in (study.axes.listed or {}).items():
        labels = labels_for(study.axes.values[name])
        blank = "" if isinstance(labels[0], str) else np.nan
        variables[name] = ("setting",), np.array(labels + [blank] * bool(column.min() < 0))[column]
    return variables


def storable(classes: np.ndarray) -> np.ndarray:
    """Labels in a type that netCDF holds."""
    plain = np.array(classes.tolist()) if classes.dtype.kind in "OT" else classes
    return plain if plain.dtype.kind in "biufUM" else np.array(list(map(str, classes.tolist())))


def _provenance(study: Study) -> dict[str, Any]:
    """What made a result, in the flat form that netCDF takes."""
    axes, plans, first = study.axes, study.plans, study.plans[0]
    swept = {n: list(map(schedules.describe, v)) for n, v in axes.values.items() if n not in JOB}
    settings = [
        rule.describe()
        | {field_for(rule, n): v for n, v in swept.items() if field_for(rule, n) in rule.fields()}
        for rule in axes.rules
    ]

    def listing(names: Any) -> str:
        return ", ".join(dict.fromkeys(names))

    return {
        "format_version": FORMAT_VERSION,
        "rule": listing(type(rule).__name__ for rule in axes.rules),
        "settings": json.dumps(settings if "rule" in axes.labels else settings[0]),
        "units": max(plan.units for plan in plans),
        "steps": study.checkpoints[-1],
        "start": listing(plan.starts.name for plan in plans),
        "sampling": "given" if first.order is not None else first.sampling,
        "rows": first.data.given,
        "sampler": int(first.data.sampler is not None),
        "standardized": int(first.pools.standardize),
        "weighted": int(first.data.weighted),
        "empty_rows": 0 if first.data.empty is None else int(first.data.empty.sum()),
        "precision": str(first.example.weights.dtype),
        "device": devices.current().device_kind,
        **_versions(),
    }


@functools.cache
def _versions() -> dict[str, str]:
    packages = "jaxcomp", "jax", "jaxlib", "optax", "numpy"
    return {f"{package}_version": importlib.metadata.version(package) for package in packages}
