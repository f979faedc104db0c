"""`jaxcomp sweep`: compare rules over schedules, rates and windows."""

import contextlib
import shlex
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from jaxcomp.cli import inputs, outputs

if TYPE_CHECKING:
    import pandas as pd
    import xarray

_SHOWN = 8
_Several = Parameter(consume_multiple=True)


def sweep(
    data: inputs.Data = "digits",
    /,
    *,
    out: Path = outputs.ROOT / "sweep",
    rules: Annotated[tuple[str, ...], _Several] = ("lvq1", "lvq21", "lvq3"),
    shapes: Annotated[tuple[str, ...], _Several] = (
        "constant",
        "linear",
        "exponential",
        "cosine",
        "inverse-time",
    ),
    rates: Annotated[tuple[float, ...], _Several] = (0.01, 0.03, 0.1),
    windows: Annotated[tuple[float, ...], _Several] = (0.05, 0.1, 0.2, 0.3),
    units: int | None = None,
    steps: int = 20_000,
    seeds: int = 3,
    folds: int = 5,
    checkpoints: int = 10,
    standardize: bool = True,
    overwrite: outputs.Overwrite = False,
    reading: inputs.Reading = inputs.AS_IT_COMES,
) -> None:
    """Compare LVQ rules over learning-rate schedules and window widths, by cross-validation.

    Prints the best settings, and writes every run's results, a ranking and two figures. If the
    sweep is stopped, the same command carries on from where it was.

    ```
    jaxcomp sweep
    jaxcomp sweep wine --rules olvq1 lvq3 --rates 0.01 0.1 --windows 0.2 0.3
    jaxcomp sweep plants.csv --label species --units 12 --out plants
    ```

    Args:
        out: The folder for the results.
        rules: Any of lvq1, olvq1, lvq21, lvq3, lfm, glvq, gmlvq and rslvq.
        shapes: The shapes of the learning-rate schedule.
        rates: The rates at which the schedules start.
        windows: The window widths, on plain distances, for the rules that have one.
        units: The number of prototypes in all. By default, about four for each class.
        steps: The number of updates in each run.
        seeds: How many starts and orders of samples to try.
        folds: The number of cross-validation folds.
        checkpoints: The number of points on each curve.
        standardize: Scale each feature to unit variance, by each fold's training rows.
    """
    import jax
    import numpy as np

    from jaxcomp.analysis import comparison
    from jaxcomp.cli import accuracy
    from jaxcomp.training.journal import OtherSweep

    chosen = comparison.searches(rules, shapes, rates, windows)
    table = inputs.read(data, reading, labeled=True)
    journal = out / "unfinished-sweep"
    leads = jax.process_index() == 0
    claim = _claimed(journal) if leads else contextlib.nullcontext()
    with outputs.Folder(out, overwrite) as folder, claim:
        try:
            results = comparison.compare(
                chosen,
                table.X,
                table.y,
                units=units,
                steps=steps,
                seeds=seeds,
                folds=folds,
                checkpoints=checkpoints,
                standardize=standardize,
                missing=reading.missing,
                journal=journal,
            )
        except OtherSweep:
            raise OtherSweep(journal) from None
        if leads:
            ranking = comparison.ranking(results)
            _report(folder, results, ranking)
            print(accuracy.majority(np.asarray(table.y)))
            total = next(iter(results.values())).sizes["unit"]
            common = [data, *reading.as_typed(), "--units", str(total), "--steps", str(steps)]
            _advise(ranking, common if standardize else [*common, "--no-standardize"])


@contextlib.contextmanager
def _claimed(journal: Path) -> Iterator[None]:
    """Keep other sweeps from a journal, and remove it once it is finished with or holds no runs."""
    import filelock

    journal.mkdir(exist_ok=True)
    try:
        held = filelock.FileLock(journal / ".lock").acquire(blocking=False)
    except filelock.Timeout:
        raise ValueError(
            f"another sweep is at work in {journal.parent}; wait for it, or choose another --out"
        ) from None
    finished = False
    try:
        with held:
            yield
        finished = True
    finally:
        if finished or not any(journal.glob("[!.]*")):
            shutil.rmtree(journal)


def _report(
    folder: outputs.Folder, results: "dict[str, xarray.Dataset]", ranking: "pd.DataFrame"
) -> None:
    from jaxcomp.analysis import comparison
    from jaxcomp.plots import comparisons

    for name, one in results.items():
        with folder.writing(f"{name.lower()}.nc") as path:
            one.to_netcdf(path)
    folder.csv("ranking.csv", dict(ranking))
    alike = {name: comparison.by_schedule(one) for name, one in results.items()}
    folder.figure("curves.png", comparisons.convergence(alike))
    folder.figure("heat_map.png", comparisons.heat_maps(alike))

    runs = ranking["runs"].sum()
    places = ranking.index[:_SHOWN].union(ranking.drop_duplicates("rule").index)
    shown = ranking.loc[places].rename(lambda place: place + 1)
    print(f"Held-out accuracy, best first (settings: {len(ranking):,}; runs: {runs:,})\n")
    print(shown.to_string(na_rep="-", formatters=dict.fromkeys(["mean", "std"], "{:.4f}".format)))


def _advise(ranking: "pd.DataFrame", common: list[str]) -> None:
    """Print the command that trains the best setting, given the words that every setting shares."""
    best = ranking.iloc[0].dropna()
    if best["diverged"]:
        print("\nEvery setting had a run that diverged; try lower --rates or fewer --steps.")
        return
    shape, rate = best["schedule"].split()
    words = [*common, "--rule", best["rule"].lower(), "--shape", shape, "--rate", rate]
    if "window" in best:
        words += ["--window", str(best["window"])]
    print(f"\nTo train the best on all the rows:\n  jaxcomp fit {shlex.join(words)}")
