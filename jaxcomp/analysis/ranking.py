"""Ranking a sweep's settings."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray

from jaxcomp.training.recipe import Recipe
from jaxcomp.training.table import TAKEN

#: The curves that rank settings by default, in order of preference.
_CRITERIA = ("accuracy", "balanced_accuracy", "auc", "quantization_error", "distortion", "angle")
_GREATER_IS_BETTER = {"accuracy", "balanced_accuracy", "auc", "output_power"}
_LESS_IS_BETTER = {
    *("quantization_error", "distortion", "topographic_error", "cost", "dead_units"),
    *("angle", "drift", "norm", "in_window"),
}
REPEATS = ("seed", "fold")


class Scores(NamedTuple):
    """The final values of one curve, for each different setting, best first.

    Attributes:
        settings: Each setting's values. An argument that its rule lacks is NaN.
        values: `[settings, seeds, folds]`, which is NaN for a run that diverged.
        diverged: `[settings, seeds, folds]`.
        places: `[settings]`, each one's number among the results' settings, last dimension fastest.
    """

    by: str
    maximize: bool
    settings: pd.DataFrame
    values: np.ndarray
    diverged: np.ndarray
    places: np.ndarray


def more_is_better(curve: str) -> bool | None:
    """Whether a curve's high values are the good ones, if that is known."""
    plain = curve.removeprefix("train_")
    return plain in _GREATER_IS_BETTER if plain in _GREATER_IS_BETTER | _LESS_IS_BETTER else None


def scores(results: xarray.Dataset, by: str | None, maximize: bool | None) -> Scores:
    """The scores that `ranking` sums up."""
    by = criterion(results, by)
    if maximize is None and (maximize := more_is_better(by)) is None:
        raise ValueError(
            f"it is not known whether more {by} is better; pass maximize=True or maximize=False"
        )
    final = results[by].isel(step=-1, missing_dims="ignore").astype(float)
    final = final.expand_dims([name for name in REPEATS if name not in final.dims]).transpose(
        ..., *REPEATS
    )
    shape, first = (-1, *final.shape[-2:]), final.isel(seed=0, fold=0, drop=True)
    diverged = (
        results["diverged"]
        .variable.set_dims(final.sizes)
        .transpose(*final.dims)
        .values.reshape(shape)
    )
    values = np.where(diverged, np.nan, final.values.reshape(shape))
    # A rule that lacks this curve is left out, and one that lacks an argument is ranked once.
    kept = np.ones(len(values), bool)
    if "rule" in first.coords and "recipe" in results.attrs:
        recipe = Recipe(results.attrs)
        recorded = {name for names in recipe.curves for name in names}
        able = [r for r, n in zip(recipe.labels["rule"], recipe.curves, strict=True) if by in n]
        kept = np.isin(_column(first, "rule"), able) | (by not in recorded)
        if not kept.any():
            raise ValueError(f"none of these rules has the curve {by}")
    if by == "angle" and np.isnan(values[kept][~diverged[kept]]).any():
        raise ValueError(
            "some angles are too small to measure against the sampler's draws, so they cannot be "
            "ranked; give the sampler its exact second_moments"
        )
    if "same_as" in results:
        kept &= ~pd.Index(
            results["same_as"].broadcast_like(first).transpose(*first.dims).values.ravel()
        ).duplicated()
    means = pd.DataFrame(values.reshape(len(values), -1)).mean(axis=1).to_numpy()
    places = np.lexsort([-means if maximize else means, diverged.any(axis=(1, 2))])
    places = places[kept[places]]
    settings = settings_of(first, results).iloc[places].reset_index(drop=True)
    return Scores(by, maximize, settings, values[places], diverged[places], places)


def ranking(
    results: xarray.Dataset, by: str | None = None, maximize: bool | None = None
) -> pd.DataFrame:
    """A row for each setting, best first, judged at the end of its runs.

    A setting with any diverged run comes after every setting with none.

    Args:
        results: What `sweep` returned, or a selection from it.
        by: The curve to judge by: by default accuracy, else quantisation error, else the angle.
        maximize: Whether high values are the good ones. A curve of your own needs it.

    Returns:
        The setting's values, then the `mean` and `std` over its sound runs, the number of `runs`
        and how many of them `diverged`. `attrs["by"]` names the curve.

    Examples:
        >>> rates = {"learning_rate": [0.03, 1.5]}
        >>> results = jc.sweep(jc.LVQ1(), X, y, over=rates, folds=5, steps=200)
        >>> table = jc.ranking(results)
        >>> table["learning_rate"].tolist(), table["runs"].tolist(), table.attrs["by"]
        ([0.03, 1.5], [5, 5], 'accuracy')
    """
    return summary(scores(results, by, maximize))


def summary(found: Scores) -> pd.DataFrame:
    """The table that `ranking` gives."""
    runs = pd.DataFrame(found.values.reshape(len(found.values), -1))
    table = found.settings.assign(
        mean=runs.mean(axis=1),
        std=runs.std(axis=1),
        runs=runs.shape[1],
        diverged=found.diverged.sum(axis=(1, 2)),
    )
    table.attrs["by"] = found.by
    return table


def best(
    results: xarray.Dataset, by: str | None = None, maximize: bool | None = None
) -> dict[str, object]:
    """The first row of `ranking`: the best setting's labels, with its `mean` and `std`.

    A label such as "linear" names a value, and is not the value. `best_rule` gives the rule itself.

    Args:
        results: What `sweep` returned, or a selection from it.
        by: As for `ranking`.
        maximize: As for `ranking`.

    Examples:
        >>> rates = {"learning_rate": [0.03, 1.5]}
        >>> results = jc.sweep(jc.LVQ1(), X, y, over=rates, folds=5, steps=200)
        >>> jc.best(results)["learning_rate"]
        0.03
    """
    found = scores(results, by, maximize)
    check_sound(found)
    return summary(found).head(1).to_dict("records")[0]


def check_sound(found: Scores) -> None:
    """Refuse to call a setting the best if it had a run that diverged."""
    if found.diverged[0].any():
        raise ValueError("every setting had a run that diverged; try lower rates or fewer steps")


def curve_names(results: xarray.Dataset) -> list[str]:
    """The variables that are curves, even once one step has been selected."""
    each = results.data_vars.items()
    by_step = "step" in results.dims
    runs = set(results["diverged"].dims)
    return [
        str(name)
        for name, values in each
        if name not in TAKEN and set(values.dims) == runs | ({"step"} if by_step else set())
    ]


def criterion(results: xarray.Dataset, by: str | None) -> str:
    """The curve that `by` names, or else the one to judge by."""
    if not isinstance(results, xarray.Dataset) or "diverged" not in results:
        raise TypeError("results must be what jaxcomp.sweep returns, with its diverged variable")
    curves = [name for name in curve_names(results) if name == by or results[name].notnull().any()]
    if not (curves := curves or curve_names(results)):
        raise ValueError("this sweep recorded no curves to rank by")
    own = [name for name in curves if not name.startswith("train_")]
    by = by or next(
        (name for name in _CRITERIA if name in curves), own[0] if len(own) == 1 else None
    )
    if by is None:
        raise ValueError(
            f"there is no usual curve to judge by, so pass by= one of {', '.join(curves)}"
        )
    if by not in curves:
        raise ValueError(f"by must be one of {', '.join(curves)}, not {by!r}")
    return by


def settings_of(first: xarray.DataArray, results: xarray.Dataset) -> pd.DataFrame:
    """A row for each setting, with a column for each dimension and for each listed argument."""
    listed = [name for name, values in first.coords.items() if values.dims == ("setting",)]
    names = dict.fromkeys([*first.dims, *listed])
    table = pd.DataFrame({name: _column(first, name) for name in names}, range(first.size))
    if "rule" in first.coords and "recipe" in results.attrs:
        recipe, rules = Recipe(results.attrs), _column(first, "rule")
        for rule, lacks in zip(recipe.labels["rule"], recipe.lacks, strict=True):
            for name in table.columns.intersection(lacks):
                table[name] = table[name].mask(rules == rule)
    return table


def _column(first: xarray.DataArray, name: object) -> np.ndarray:
    return first[name].broadcast_like(first).transpose(*first.dims).values.ravel()
