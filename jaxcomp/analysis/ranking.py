"""Ranking a sweep's settings."""

import pandas as pd
import xarray

#: The curves that rank settings by default, in order of preference.
_CRITERIA = ("accuracy", "quantization_error", "angle")
_GREATER_IS_BETTER = {"accuracy", "output_power"}
_REPEATS = ("seed", "fold")


def ranking(results: xarray.Dataset, by: str | None = None) -> pd.DataFrame:
    """A row for each setting, best first, judged at the last step.

    A setting with any diverged run comes after every setting with none.

    Args:
        results: What `sweep` returned, or a selection from it.
        by: The curve to judge by: by default accuracy, else quantisation error, else the angle.
            Accuracy and output power rank high values first, and all others low values.

    Returns:
        The setting's values, then the `mean` and `std` over its sound runs, the number of `runs`
        and how many of them `diverged`. `attrs["by"]` names the curve.
    """
    if not isinstance(results, xarray.Dataset) or "diverged" not in results:
        raise TypeError("results must be what jaxcomp.sweep returns, with its diverged variable")
    curves = [
        str(n) for n, v in results.data_vars.items() if "step" in v.coords and "unit" not in v.dims
    ]
    if not curves:
        raise ValueError("this sweep recorded no curves to rank by")
    by = by or next((name for name in _CRITERIA if name in curves), None)
    if by not in curves:
        raise ValueError(f"by must be one of {', '.join(curves)}, not {by!r}")
    final = results[by].isel(step=-1, missing_dims="ignore").astype(float)
    diverged = results["diverged"].broadcast_like(final)
    settings = [str(name) for name in final.dims if name not in _REPEATS]
    runs = xarray.Dataset({"value": final.where(~diverged), "diverged": diverged})
    table = (
        runs.expand_dims("all")
        .to_dataframe()
        .groupby(settings or "all", sort=False)
        .agg(
            mean=("value", "mean"),
            std=("value", "std"),
            runs=("diverged", "size"),
            diverged=("diverged", "sum"),
        )
    )
    return best_first(table.reset_index(drop=not settings), by)


def best_first(table: pd.DataFrame, by: str) -> pd.DataFrame:
    """Rows of one or more rankings by the curve `by`, in order."""
    ascending = by.removeprefix("train_") not in _GREATER_IS_BETTER
    table = table.sort_values("mean", ascending=ascending, kind="stable")
    table = table.sort_values("diverged", key=lambda n: n > 0, kind="stable", ignore_index=True)
    table.attrs["by"] = by
    return table


def best(results: xarray.Dataset, by: str | None = None) -> dict[str, object]:
    """The first row of `ranking`: the best setting's values, with its `mean` and `std`."""
    first = ranking(results, by).head(1).to_dict("records")[0]
    if first["diverged"]:
        raise ValueError("every setting had a run that diverged; try lower rates or fewer steps")
    return first
