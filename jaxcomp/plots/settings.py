"""A sweep's settings as figures read and name them."""

import textwrap
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray

from jaxcomp.analysis import ranking
from jaxcomp.plots.style import text

_MOST_LINES = 3


class Runs(NamedTuple):
    """One curve of each different setting that has it.

    Attributes:
        settings: Each one's values, indexed by its place among all the results' settings.
        values: `[settings, runs, steps]`. A run that has ended holds its last value.
        diverged: `[settings, runs]`.
        lengths: `[settings]`, the step at which each one's runs end.
    """

    settings: pd.DataFrame
    values: np.ndarray
    diverged: np.ndarray
    lengths: np.ndarray


def checked(results: xarray.Dataset, curve: str | None) -> tuple[xarray.Dataset, str]:
    """The results, or a run's history made to look like them, and the curve to draw."""
    if not isinstance(results, xarray.Dataset):
        raise TypeError(f"results must be a sweep's or run.history, not a {type(results).__name__}")
    if "diverged" not in results:
        results = results.assign(diverged=False)
    if curve is None:
        return results, ranking.criterion(results, None)
    if curve not in results.data_vars or "feature" in results[curve].dims:
        known = ", ".join(ranking.curve_names(results))
        raise ValueError(f"curve must be one of {known}, not {curve!r}")
    return results, curve


def runs_of(results: xarray.Dataset, curve: str) -> Runs:
    """A rule that lacks an argument counts once, and one that lacks the curve is left out."""
    inner = (*ranking.REPEATS, "step")
    values = results[curve]
    values = values.expand_dims([n for n in inner if n not in values.dims]).transpose(..., *inner)
    first = values.isel(dict.fromkeys(inner, 0), drop=True)

    def spread(array: Any, like: xarray.DataArray) -> np.ndarray:
        return xarray.DataArray(array).variable.set_dims(like.sizes).transpose(*like.dims).values

    settings = ranking.settings_of(first, results)
    diverged = spread(results["diverged"], values.isel(step=0)).reshape(first.size, -1)
    lengths = spread(results.get("length", np.inf), first).ravel()
    numbers = values.values.astype(float).reshape(first.size, -1, values.sizes["step"])
    kept = ~np.isnan(numbers).all(axis=(1, 2)) | diverged.any(axis=1)
    if "same_as" in results:
        kept &= ~pd.Index(spread(results["same_as"], first).ravel()).duplicated()
    return Runs(described(settings)[kept], numbers[kept], diverged[kept], lengths[kept])


def described(settings: pd.DataFrame) -> pd.DataFrame:
    """The settings without their numbers in a list, if their values are there to name them."""
    listed = "setting" in settings and len(settings.columns.difference(["setting", "rule"]))
    return settings.drop(columns="setting") if listed else settings


def name_of(setting: Mapping[Any, Any]) -> str:
    """Such as "LVQ3, window 0.1". An argument that the setting lacks is left out."""
    return ", ".join(
        tick(value) if name in ("rule", "schedule") else f"{words(name)} {tick(value)}"
        for name, value in setting.items()
        if not pd.isna(value) and value != ""
    )


def wrapped(label: str, width: int) -> str:
    """A user's text in a few short lines, with its middle left out if need be."""
    lines = textwrap.wrap(label, width)
    if len(lines) > _MOST_LINES:
        lines = [*lines[: _MOST_LINES - 1], f"\N{HORIZONTAL ELLIPSIS}{label[-width:]}"]
    return text("\n".join(lines))


def words(name: object) -> str:
    """A name from Python as it reads in a figure."""
    return str(name).replace("_", " ")


def tick(value: object) -> str:
    """A setting's value as a label."""
    if not isinstance(value, float | np.floating):
        return str(value)
    return f"{value:.0f}" if 1000 <= abs(float(value)) < 1e9 else f"{value:.4g}"


def ticks(values: np.ndarray) -> list[str]:
    """Labels with as few digits as tell the values apart."""
    if values.dtype.kind != "f":
        return list(map(str, values))
    for digits in range(3, 17):
        labels = [f"{float(f'{value:.{digits}g}'):.12g}" for value in values]
        if len(set(labels)) == len(labels):
            break
    return labels
