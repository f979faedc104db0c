"""Putting what runs produce into labelled datasets."""

import functools
import importlib.metadata
import json
from collections.abc import Collection
from typing import TYPE_CHECKING, Any

import numpy as np

from jaxcomp import schedules
from jaxcomp.core import devices
from jaxcomp.planning.plan import Plan

if TYPE_CHECKING:
    import xarray

#: The version of the names and dimensions in a sweep's results.
FORMAT_VERSION = 1

_DIMENSIONS = {
    "diverged": (),
    "rate_factor": (),
    "weights": ("unit", "feature"),
    "trajectory": ("step", "unit", "feature"),
}


#: The other names in a sweep's results, and in their ranking.
_TAKEN = {*_DIMENSIONS, "seed", "fold", "step", "unit", "feature", "row", "labels", "fold_of_row"}
_TAKEN |= {"run", "mean", "std", "runs"}


def check_names(plan: Plan, curves: Collection[str]) -> None:
    """Refuse a swept field or a curve whose name the results have another use for."""
    for kind, names, taken in (("field", plan.axes.names, curves), ("curve", curves, ())):
        if clashes := sorted(set(names) & (_TAKEN | set(taken))):
            raise ValueError(
                f"a sweep's results already use the name {clashes[0]!r}, so rename that {kind} "
                f"of {type(plan.axes.rule).__name__}"
            )


def sweep_dataset(plan: Plan, arrays: dict[str, np.ndarray]) -> "xarray.Dataset":
    """Label arrays whose leading axis runs over settings, then seeds, then folds."""
    import xarray  # Slow to import, and many programs never need it.

    folds = plan.shape[2] if plan.fold_of_row is not None else 0
    axes: dict[str, Any] = {**plan.axes.names, "seed": plan.seeds}
    axes |= {"fold": range(folds)} if folds else {}
    shape = tuple(map(len, axes.values()))
    variables: dict[str, Any] = {
        name: ((*axes, *_DIMENSIONS.get(name, ("step",))), values.reshape(shape + values.shape[1:]))
        for name, values in arrays.items()
    }
    if plan.axes.rule.supervised:
        codes = np.stack([plan.starts.codes(fold) for fold in range(plan.shape[2])])
        labels = plan.data.classes[codes]
        variables["labels"] = (("fold", "unit"), labels) if folds else ("unit", labels[0])
    if folds:
        variables["fold_of_row"] = "row", plan.fold_of_row
    return xarray.Dataset(variables, {**axes, "step": plan.checkpoints}, provenance(plan))


def provenance(plan: Plan) -> dict[str, Any]:
    """What made a result, in the flat form that netCDF takes."""
    rule, swept = plan.axes.rule, plan.axes.values
    settings: dict[str, Any] = rule.describe()
    for field, values in swept.items():
        settings[field] = [schedules.describe(value) for value in values]
    return {
        "format_version": FORMAT_VERSION,
        "rule": type(rule).__name__,
        "settings": json.dumps(settings),
        "units": plan.units,
        "steps": plan.steps,
        "start": plan.starts.name,
        "sampling": "given" if plan.order is not None else plan.sampling,
        "rows": plan.data.given,
        "precision": str(plan.data.X.dtype),
        "device": devices.current().device_kind,
        **_versions(),
    }


@functools.cache
def _versions() -> dict[str, str]:
    packages = "jaxcomp", "jax", "jaxlib", "optax", "numpy"
    return {f"{package}_version": importlib.metadata.version(package) for package in packages}
