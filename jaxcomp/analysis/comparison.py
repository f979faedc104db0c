"""Cross-validating several LVQ rules over one grid of schedules and windows."""

import itertools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray

from jaxcomp import schedules
from jaxcomp.analysis import ranking as ranks
from jaxcomp.core import checks
from jaxcomp.driving.progress import progress_bar
from jaxcomp.planning import starts
from jaxcomp.planning.axes import Axes
from jaxcomp.planning.data import checked_labels
from jaxcomp.planning.sample_order import assign_folds
from jaxcomp.planning.scaling import offset_and_scale
from jaxcomp.rules import names
from jaxcomp.rules.base import Rule
from jaxcomp.training.sweep import sweep

#: A rule, and the `over` of its sweep.
Search = tuple[Rule, dict[str, Any]]


def searches(
    rules: Sequence[str], shapes: Sequence[str], rates: Sequence[float], windows: Sequence[float]
) -> list[Search]:
    """Each named rule over shapes x starting rates and, if it has a window, over windows."""
    if wrong := [rate for rate in rates if not 0 < rate < np.inf]:
        raise ValueError(f"rates must be finite and above 0, not {wrong[0]:g}")
    named = {
        f"{shape} {rate:g}": schedules.named(shape.lower(), rate)
        for shape, rate in itertools.product(shapes, rates)
    }
    chosen: list[Search] = []
    for name in dict.fromkeys(map(names.normalized, rules)):
        checks.choice("a rule", name, names.CLASSIFIERS)
        rule = names.CLASSIFIERS[name]()
        over = {rule.rate_field(): named} | ({"window": windows} if hasattr(rule, "window") else {})
        Axes.over(rule, over)
        chosen.append((rule, over))
    return chosen


def compare(
    chosen: Sequence[Search],
    X: np.ndarray,
    y: Any,
    *,
    steps: int,
    checkpoints: int,
    seeds: int,
    folds: int,
    units: int | None,
    standardize: bool,
    journal: Path,
    **options: Any,
) -> dict[str, xarray.Dataset]:
    """Each rule's `sweep`, with features scaled by each fold's training rows alone.

    The weights come back in the data's own units, and the curves are in the scaled ones.
    """
    points = min(checks.count("checkpoints", checkpoints), checks.count("steps", steps))
    classes, codes = np.unique(checked_labels(y, len(X), "y"), return_inverse=True)
    fold_of_row = assign_folds(len(X), checks.count("folds", folds, least=2), codes)
    sizes = [np.bincount(codes[fold_of_row != k], minlength=len(classes)) for k in range(folds)]
    total = starts.allocate(units, classes, np.min(sizes, axis=0)).sum()

    def sweep_fold(rule: Rule, over: dict[str, Any], fold: int) -> xarray.Dataset:
        held = fold_of_row == fold
        offset, scale = offset_and_scale(X[~held], True, standardize)
        rows = (X - offset) / scale
        results = sweep(
            rule,
            rows[~held],
            y[~held],
            valid=(rows[held], y[held]),
            over=over,
            units=total,
            steps=steps,
            checkpoints=np.linspace(0, steps, points + 1).astype(int),
            seeds=seeds,
            journal=journal / f"{type(rule).__name__}-{fold}",
            progress=bar,
            **options,
        )
        return results.assign(
            weights=results["weights"].copy(data=results["weights"].values * scale + offset)
        )

    def joined(parts: list[xarray.Dataset]) -> xarray.Dataset:
        return (
            xarray.concat(parts, pd.Index(range(folds), name="fold"), data_vars="all")
            .transpose(..., "seed", "fold", "step", "unit", "feature")
            .assign(fold_of_row=("row", fold_of_row))
            .assign_attrs(rows=len(X), standardized=int(standardize))
        )

    settings = sum(len(Axes.over(*search)) for search in chosen)
    with progress_bar(settings * seeds * folds * steps, True) as bar:
        return {
            type(rule).__name__: joined([sweep_fold(rule, over, fold) for fold in range(folds)])
            for rule, over in chosen
        }


def by_schedule(results: xarray.Dataset) -> xarray.Dataset:
    """The results with their rate's dimension, absolute or relative, called "schedule"."""
    return results.rename({name: "schedule" for name in results.dims if "_rate" in str(name)})


def ranking(results: Mapping[str, xarray.Dataset]) -> pd.DataFrame:
    """Every rule's settings in one table, best first."""
    tables = [ranks.ranking(by_schedule(one)).assign(rule=name) for name, one in results.items()]
    table = ranks.best_first(pd.concat(tables), "accuracy")
    return table[[*table.filter(["rule", "schedule", "window"]), "mean", "std", "runs", "diverged"]]
