"""Many runs in one call: every combination of settings, seeds and folds."""

import contextlib
import functools
import math
import os
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

import jax
import numpy as np
from tqdm.auto import tqdm

from jaxcomp.core import checks
from jaxcomp.driving import driver, multihost, placement, tiles, trials, workers
from jaxcomp.driving.curves import Curves
from jaxcomp.driving.feeder import Feeder
from jaxcomp.driving.progress import progress_bar
from jaxcomp.driving.tiles import Tile
from jaxcomp.planning.plan import Plan, make_plan
from jaxcomp.rules.base import Rule
from jaxcomp.training.journal import Journal, Part, fingerprint, pack, unpack
from jaxcomp.training.results import check_names, sweep_dataset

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
    journal: str | os.PathLike[str] | None = None,
    progress: bool | tqdm = True,
    engine: str = "auto",
    tile: int | None = None,
) -> "xarray.Dataset":
    """Train one run for every combination of settings, seeds and folds, on all cores or devices.

    Runs of one seed and fold share their start and samples, so comparisons of settings are paired.
    Under `jax.distributed`, the processes share the runs, and each returns all the results.
    Arguments that are not described here are those of `train`.

    Args:
        over: For any of the rule's arguments, a list of values or a dict that names them.
        seeds: How many seeds, counted from 0, or a list of them.
        folds: Cross-validate with this many folds, stratified if there are labels.
        curves: The names of the curves to record. By default, all that the rule has.
        journal: A folder that keeps finished runs. The same call then carries on after a crash.
        progress: Whether long work shows a bar, or a `tqdm` bar on which to count the updates.
        tile: The most runs that one compiled call advances. It changes no result.

    Returns:
        A dataset with a dimension for each name in `over`, then `seed` and any `fold`. It has each
        curve (by `step`), `diverged`, and the final `weights` (by `unit` and `feature`).
        For an LVQ rule, `rate_factor` is the multiple of the default rate that each run applied.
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
    measurer = Curves(plan, curves)
    check_names(plan, measurer.checked_names())
    scorings = 0 if measurer.names in ((), ("drift",)) else len(plan.checkpoints)
    with placement.for_training(plan, engine, X, scorings):
        return _sweep(plan, measurer, trajectory, journal, progress, engine, tile)


def _sweep(
    plan: Plan,
    measurer: Curves,
    trajectory: bool,
    journal: str | os.PathLike[str] | None,
    progress: bool | tqdm,
    engine: str,
    tile: int | None,
) -> "xarray.Dataset":
    table, kept = _Table(math.prod(plan.shape)), None
    if journal is not None or jax.process_count() > 1:
        digest = fingerprint(plan, measurer.names, trajectory)
        multihost.agree(digest)
        kept = None if journal is None else Journal(journal, digest)
    for part in kept.read() if kept else ():
        table.add(part)

    finished = multihost.first_holders(table.held) >= 0
    jobs = tiles.cut(plan, engine, multihost.total(len(workers.available())), tile)
    jobs = [job for job in jobs if not finished[_numbers(plan, job)].all()]
    jobs = jobs[jax.process_index() :: jax.process_count()]
    updates = sum(job.count for job in jobs) * plan.steps
    with progress_bar(updates, progress) as bar:

        def work(job: Tile, stop: threading.Event) -> Part:
            def report(updates: int) -> None:
                if stop.is_set():
                    raise workers.Stopped
                bar.update(updates)

            return _run_tile(plan, job, measurer, trajectory, report)

        with contextlib.closing(workers.run_all(work, jobs)) as parts:
            for _, part in parts:
                table.add(part)
                if kept:
                    kept.write(part)
    if jax.process_count() > 1:
        table.share()
    return sweep_dataset(plan, table.arrays)


class _Table:
    """The results so far, with a row for every run."""

    def __init__(self, runs: int) -> None:
        self.held = np.zeros(runs, bool)
        self.arrays: Part = {}

    def add(self, part: Part) -> None:
        self.held[part["run"]] = True
        for name in sorted(part.keys() - {"run"}):
            if name not in self.arrays:
                shape = self.held.shape + part[name].shape[1:]
                self.arrays[name] = np.zeros(shape, part[name].dtype)
            self.arrays[name][part["run"]] = part[name]

    def share(self) -> None:
        """Complete the table from the other processes' tables."""
        mine = np.flatnonzero(multihost.first_holders(self.held) == jax.process_index())
        part = {"run": mine} | {name: values[mine] for name, values in self.arrays.items()}
        for message in multihost.gather(pack(part)):
            self.add(unpack(message))


def _numbers(plan: Plan, tile: Tile) -> np.ndarray:
    return np.ravel_multi_index(tuple(tile.runs[:, : tile.count]), plan.shape)


def _run_tile(
    plan: Plan, tile: Tile, curves: Curves, trajectory: bool, report: Callable[[int], Any]
) -> Part:
    """Every result of a tile's real runs, with runs on the leading axis."""
    train = functools.partial(_train_tile, tile, curves, trajectory)
    table = _Table(tile.runs.shape[1])
    for runs, factor, result in trials.settle(plan, tile, train, report):
        if plan.axes.rule.supervised:
            result["rate_factor"] = np.full(len(runs), factor)
        table.add({name: values[runs] for name, values in result.items()} | {"run": runs})
    return {name: values[: tile.count] for name, values in table.arrays.items()} | {
        "run": _numbers(plan, tile)
    }


def _train_tile(
    tile: Tile, curves: Curves, trajectory: bool, plan: Plan, report: trials.Report
) -> tuple[Part, driver.Checkpoint]:
    feeder, path = Feeder(plan, tile), []
    latest: list[driver.Checkpoint] = []

    def checkpoints() -> Iterator[driver.Checkpoint]:
        first = driver.first_states(feeder)
        for checkpoint in driver.drive(feeder, first, plan.checkpoints, report):
            latest[:] = [checkpoint]
            if trajectory:
                path.append(np.asarray(checkpoint.health.states.weights))
            yield checkpoint

    result = curves.measure(tile, checkpoints())
    health = latest[0].health
    result |= jax.device_get({"diverged": health.diverged, "weights": health.states.weights})
    result |= {"trajectory": np.stack(path, axis=1)} if trajectory else {}
    return result, latest[0]


def _check_size(plan: Plan, trajectory: bool) -> None:
    runs, checkpoints = math.prod(plan.shape), len(plan.checkpoints)
    weights = plan.units * plan.data.X.shape[1] * (1 + trajectory * checkpoints)
    checks.fits_in_memory(
        f"the results of {runs:,} runs",
        runs * ((weights + 10 * checkpoints) * plan.data.X.dtype.itemsize + 100),
        "use fewer settings, seeds, folds, units or checkpoints",
    )
