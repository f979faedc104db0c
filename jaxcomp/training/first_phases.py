"""Training the first phases that runs start from, each once however many runs share it."""

import contextlib
import operator
import threading
from collections.abc import Sequence

import jax
import numpy as np

from jaxcomp.driving import driver, tiles, trials, workers
from jaxcomp.driving.feeder import Feeder
from jaxcomp.driving.progress import progress_bar
from jaxcomp.driving.tiles import Tile
from jaxcomp.planning.phases import FirstPhase
from jaxcomp.planning.plan import Plan
from jaxcomp.planning.starts import Codebook, Source


def run(later: Sequence[tuple[Plan, Tile]], progress: bool) -> None:
    """Make the starts that these tiles will ask a first phase for."""
    needed: dict[FirstPhase, set[Source]] = {}
    for plan, tile in later:
        if isinstance(plan.starts, FirstPhase):
            needed.setdefault(plan.starts, set()).update(_sources(plan, tile))
    if not needed:
        return
    jobs = [
        (phase, plan, tile)
        for phase, sources in needed.items()
        for plan, folds in phase.plans(later[0][0].seeds)
        for tile in tiles.cut(plan, "auto", len(workers.available()), folds=folds)
        if sources.intersection(_sources(plan, tile))
    ]
    with progress_bar(sum(tile.count * plan.steps for _, plan, tile in jobs), progress) as bar:

        def work(job: tuple[FirstPhase, Plan, Tile], stop: threading.Event) -> None:
            phase, plan, tile = job

            def train(plan: Plan, report: trials.Report) -> tuple[Codebook, driver.Checkpoint]:
                feeder = Feeder(plan, tile)
                (last,) = driver.drive(feeder, driver.begin(feeder), plan.checkpoints, report)
                states, _, diverged, _ = jax.device_get(last.health)
                return Codebook(states.weights, states.codes, states.memory, diverged), last

            sources = _sources(plan, tile)
            for runs, _, ends in trials.settle(plan, tile, train, workers.reporter(bar, stop)):
                for run in np.flatnonzero(runs[: tile.count]):
                    phase.made[sources[run]] = jax.tree.map(operator.itemgetter(run), ends)

        with contextlib.closing(workers.run_all(work, jobs)) as finished:
            list(finished)


def _sources(plan: Plan, tile: Tile) -> list[Source]:
    return [(plan.seeds[seed], fold) for _, seed, fold in tile.runs.T.tolist()[: tile.count]]
