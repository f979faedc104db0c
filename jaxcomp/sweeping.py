"""Many runs in one call: every combination of settings, seeds and folds."""

import contextlib
import math
import threading
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from jaxcomp import checks, driver, parallel, tiles
from jaxcomp.curves import Curves
from jaxcomp.plan import Plan, make_plan
from jaxcomp.results import sweep_dataset
from jaxcomp.rules.base import Rule
from jaxcomp.tiles import Tile

if TYPE_CHECKING:
    import xarray


def sweep(
    rule: Rule,
    X: Any,
    y: Any = None,
    *,
    over: Mapping[str, Any] | None = None,
    units: Any = None,
    steps: int | None = None,
    seeds: int | Iterable[int] = 1,
    folds: int | None = None,
    valid: Any = None,
    start: Any = None,
    order: Any = None,
    sampling: str = "shuffle",
    missing: str | None = None,
    checkpoints: int | Iterable[int] = 10,
    curves: Iterable[str] | None = None,
    trajectory: bool = False,
    progress: bool = True,
    engine: str = "auto",
    tile: int | None = None,
) -> "xarray.Dataset":
    """Train one run for every combination of settings, seeds and folds, on all cores or devices.

    Runs of one seed and fold share their start and samples, so comparisons of settings are paired.
    Arguments that are not described here are those of `train`.

    Args:
        over: For any of the rule's arguments, a list of values or a dict that names them.
        seeds: How many seeds, counted from 0, or a list of them.
        folds: Cross-validate with this many folds, stratified if there are labels.
        curves: The names of the curves to record. By default, all that the rule has.
        tile: The most runs that one compiled call advances. It changes no result.

    Returns:
        A dataset with a dimension for each name in `over`, then `seed` and any `fold`. It has each
        curve (by `step`), `diverged`, and the final `weights` (by `unit` and `feature`).
    """
    if not isinstance(seeds, Iterable):
        seeds = range(checks.count("seeds", seeds))
        checks.fits_in_memory(f"{len(seeds):,} seeds", 1000 * len(seeds), "use fewer seeds")
    plan = make_plan(
        rule,
        X,
        y,
        over=over,
        units=units,
        steps=steps,
        seeds=seeds,
        folds=folds,
        valid=valid,
        start=start,
        order=order,
        sampling=sampling,
        missing=missing,
        checkpoints=checkpoints,
    )
    _check_size(plan, trajectory)
    jobs = tiles.cut(plan, engine, len(parallel.workers()), tile)
    measurer, arrays = Curves(plan, curves), {}

    with driver.progress_bar(math.prod(plan.shape) * plan.steps, progress) as bar:

        def work(job: Tile, stop: threading.Event) -> dict[str, np.ndarray]:
            def report(updates: int) -> None:
                if stop.is_set():
                    raise parallel.Stopped
                bar.update(updates)

            return _run_tile(plan, job, measurer, trajectory, report)

        with contextlib.closing(parallel.run_all(work, jobs)) as finished:
            for job, result in finished:
                for name, values in result.items():
                    if name not in arrays:
                        arrays[name] = np.zeros(plan.shape + values.shape[1:], values.dtype)
                    arrays[name][tuple(job.runs[:, : job.count])] = values
    return sweep_dataset(plan, arrays)


def _run_tile(
    plan: Plan, tile: Tile, curves: Curves, trajectory: bool, report: Callable[[int], Any]
) -> dict[str, np.ndarray]:
    """Every result of a tile's real runs, with runs on the leading axis."""
    measures = []
    for checkpoint in driver.drive(plan, tile, plan.checkpoints, report):
        path = {"trajectory": np.asarray(checkpoint.states.weights)} if trajectory else {}
        measures.append(curves.measure(tile, checkpoint) | path)
    result = {name: np.stack([one[name] for one in measures], axis=1) for name in measures[0]}
    result |= {"diverged": checkpoint.diverged, "weights": np.asarray(checkpoint.states.weights)}
    return {name: values[: tile.count] for name, values in result.items()}


def _check_size(plan: Plan, trajectory: bool) -> None:
    runs, checkpoints = math.prod(plan.shape), len(plan.checkpoints)
    weights = plan.units * plan.data.X.shape[1] * (1 + trajectory * checkpoints)
    checks.fits_in_memory(
        f"the results of {runs:,} runs",
        runs * ((weights + 10 * checkpoints) * plan.data.X.dtype.itemsize + 100),
        "use fewer settings, seeds, folds, units or checkpoints",
    )
