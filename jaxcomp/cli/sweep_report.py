"""What `jaxcomp sweep` writes and prints."""

import json
import shlex

import numpy as np
import pandas as pd
import xarray

from jaxcomp.analysis import comparison, ranking
from jaxcomp.cli import outputs
from jaxcomp.cli.search import Search
from jaxcomp.planning.axes import arguments
from jaxcomp.plots import comparisons

_SHOWN = 8


def write_runs(
    folder: outputs.Folder, results: xarray.Dataset, search: Search, center: np.ndarray | None
) -> None:
    """A file for each rule. `center` was subtracted from the rows, if they were not scaled."""
    if center is not None:
        results = results.assign(
            offset=("feature", center), scale=("feature", np.ones_like(center))
        )
    for name, settings in zip(search.rules, json.loads(results.attrs["settings"]), strict=True):
        one = _of_rule(results, search, name)
        one = one.assign_attrs(rule=name, settings=json.dumps(settings), units=one.sizes["unit"])
        if search.kind != "projection":  # Its weights are directions, which have no offset.
            weights = one["weights"].astype(float) * one["scale"] + one["offset"]
            one = one.assign(weights=weights).assign_attrs(weights_in="data units")
        if "rate" in one.dims:
            field = search.rules[name].rate_field()
            one = one.assign_coords({field: one["rate"].variable}).swap_dims(rate=field)
        with folder.writing(f"{name.lower()}.nc") as path:
            one.to_netcdf(path)


def _of_rule(results: xarray.Dataset, search: Search, name: str) -> xarray.Dataset:
    """One rule's results, without the dimensions and curves that only other rules have."""
    lacks = search.options["over"].keys() - arguments(search.rules[name])
    one = results.sel(rule=name).isel(dict.fromkeys(lacks, 0), drop=True)
    optional = [*ranking.curve_names(one), *{"memory"} & set(one)]
    absent = [n for n in optional if n != search.by and one[n].isnull().all()]
    return one.drop_vars([*absent, "same_as"], errors="ignore")


def write_ranking(folder: outputs.Folder, results: xarray.Dataset, search: Search) -> pd.DataFrame:
    """The table of settings, which is also returned, and the figures."""
    table = ranking.ranking(results, search.by)
    if not table["diverged"].all():
        table = comparison.compare(results, search.by)
    table = table.rename(columns={"rate": "schedule"})
    folder.csv("ranking.csv", dict(table))
    ranked = [name for name in search.rules if name in set(table["rule"])]
    if unranked := [name for name in search.rules if name not in ranked]:
        outputs.say(f"note: {', '.join(unranked)} cannot be ranked, having no {search.by}")
    each = {name: _of_rule(results, search, name) for name in ranked}
    folder.figure("curves.png", comparisons.convergence(each, search.by))
    folder.figure("heat_map.png", comparisons.heat_maps(each, search.by))
    if sizes := [name for name in ("units", "rows", "steps") if results.sizes.get(name, 0) > 1]:
        folder.figure("sizes.png", comparisons.sizes(each, sizes, search.by))
    return table


def show(table: pd.DataFrame, by: str) -> None:
    """Print the best settings and each rule's best, and say which cannot be told from the first."""
    places = table.index[:_SHOWN].union(table.drop_duplicates("rule").index)
    shown = table.loc[places].drop(columns=["difference", "low", "high", "worse"], errors="ignore")
    formats = dict.fromkeys(["mean", "std"], "{:.4f}".format) | {"p": "{:.3f}".format}
    counts = f"settings: {len(table):,}; runs: {table['runs'].sum():,}"
    print(f"{comparisons.measure(by).capitalize()}, best first ({counts})\n")
    print(shown.rename(lambda place: place + 1).to_string(na_rep="-", formatters=formats))
    if "worse" not in table or len(table) == 1:
        return
    others = table[1:]
    tied = others[~others["worse"]]
    if tied.empty:
        print("\nEvery other setting is worse than the best (p < 0.05), or diverged.")
        return
    rules = ", ".join(f"{n:,} of {rule}" for rule, n in tied["rule"].value_counts().items())
    print(
        f"\n{len(tied):,} of the other {len(others):,} cannot be told from the best (p >= 0.05): "
        f"{rules}.\nThey have worse = False in ranking.csv. More --repeats may tell some apart."
    )


def advise(table: pd.DataFrame, results: xarray.Dataset, search: Search, words: list[str]) -> None:
    """Print the command that trains the best setting, after the `words` that describe the data."""
    best = table.iloc[0].dropna()
    if best["diverged"]:
        print("\nEvery setting had a run that diverged; try lower --rates or fewer --steps.")
        return
    options: dict[str, object] = {}
    if search.kind != "map":
        options["units"] = _units(results, best)
    options |= search.shared | dict(best.filter(["steps", "start"]))
    options["rule"] = best["rule"].lower()
    if "schedule" in best:
        options["shape"], options["rate"] = best["schedule"].split()
    options |= dict(best.filter(["window"]))
    words = [*words, *(word for name, v in options.items() for word in (f"--{name}", str(v)))]
    print(f"\nTo train the best on all the rows:\n  jaxcomp fit {shlex.join(words)}")


def _units(results: xarray.Dataset, best: pd.Series) -> int:
    """How many units the best setting has. By default, that depends on its training rows."""
    labels = best.rename({"schedule": "rate"}).filter(list(results.dims))
    weights = results["weights"].sel(dict(labels))
    return weights.dropna("unit", how="all").sizes["unit"]
