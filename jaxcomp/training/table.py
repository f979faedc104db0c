"""A sweep's results so far, in arrays with a row for every run."""

import functools
import math
from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np

from jaxcomp.core import checks, compiling
from jaxcomp.driving import driver, multihost, trials
from jaxcomp.driving.curves import Curves, Wanted
from jaxcomp.driving.feeder import Feeder
from jaxcomp.driving.tiles import Tile
from jaxcomp.planning.plan import Plan
from jaxcomp.planning.study import Study
from jaxcomp.training.journal import Part, pack, unpack

#: The names that results and their ranking have a use for, besides the curves.
TAKEN = frozenset(
    """diverged weights trajectory memory labels length offset scale same_as training_rows
    held_out_rows fold_of_row row_rank seed fold step unit feature row memory_value run mean std
    runs rate_factor""".split()  # noqa: SIM905
)


class Table:
    """Runs of any plan fit in it. Missing units and curves are NaN, and an ended run's values hold.

    Attributes:
        curves: Each plan's.
        held: `[runs]`, whether each is in the table yet.
    """

    def __init__(self, study: Study, wanted: Wanted, trajectory: bool) -> None:
        self.study, self.trajectory = study, trajectory
        self.units = max(plan.units for plan in study.plans)
        memories = [jax.eval_shape(_numbers, plan.example.memory) for plan in study.plans]
        self._memory_size = max(sum(leaf.size for leaf in memory) for memory in memories)
        self._memory_type = np.result_type(np.float32, *(a.dtype for m in memories for a in m))
        self._check_size()
        self.curves = [Curves(plan, wanted) for plan in study.plans]
        self.curve_names = list(dict.fromkeys(n for curves in self.curves for n in curves.names))
        self._check_names(wanted)
        self._has_rates = any(plan.rule.supervised for plan in study.plans)
        self.held = np.zeros(math.prod(study.shape), bool)
        self.arrays: Part = {}

    def numbers(self, plan: int, tile: Tile) -> np.ndarray:
        """The rows of the real runs in a tile of the numbered plan."""
        setting, seed, fold = tile.runs[:, : tile.count]
        return np.ravel_multi_index(
            (self.study.numbers[plan][setting], seed, fold), self.study.shape
        )

    def run(self, number: int, tile: Tile, report: Callable[[int], Any]) -> Part:
        """Train and measure a tile of the numbered plan."""
        plan = self.study.plans[number]
        part: Part = {}
        train = functools.partial(self._train, self.curves[number], tile)
        for runs, factor, result in trials.settle(plan, tile, train, report):
            if self._has_rates:
                result["rate_factor"] = np.full(len(runs), factor)
            for name, values in result.items():
                part[name] = np.where(runs, values.T, part[name].T).T if name in part else values
        real = {name: values[: tile.count] for name, values in part.items()}
        return real | {"run": self.numbers(number, tile)}

    def _train(
        self, curves: Curves, tile: Tile, plan: Plan, report: trials.Report
    ) -> tuple[Part, driver.Checkpoint]:
        feeder, path, ends = Feeder(plan, tile), [], []

        def checkpoints() -> Iterator[driver.Checkpoint]:
            for checkpoint in driver.drive(feeder, driver.begin(feeder), plan.checkpoints, report):
                if self.trajectory:
                    path.append(self._filled(checkpoint.health.states.weights))
                yield checkpoint
            ends.append(checkpoint)

        measured = curves.measure(tile, checkpoints())
        states, drift, diverged, _ = jax.device_get(ends[0].health)
        absent = np.full((len(drift), len(plan.checkpoints)), np.nan, drift.dtype)
        by_step = {name: measured.get(name, absent) for name in self.curve_names}
        by_step |= {"trajectory": np.stack(path, axis=1)} if path else {}
        latest = np.minimum(np.arange(len(self.study.checkpoints)), len(plan.checkpoints) - 1)
        part = {name: values[:, latest] for name, values in by_step.items()}
        part |= {"diverged": diverged, "weights": self._filled(states.weights)}
        if self._memory_size:
            leaves = [np.reshape(leaf, (len(drift), -1)) for leaf in _numbers(states.memory)]
            memory = np.concatenate([absent[:, :0], *leaves], axis=1, dtype=self._memory_type)
            part["memory"] = _padded(memory, self._memory_size)
        return part, ends[0]

    def add(self, part: Part) -> None:
        """Take in the results of some runs."""
        self.held[part["run"]] = True
        for name in sorted(part.keys() - {"run"}):
            if name not in self.arrays:
                self.arrays[name] = np.zeros(
                    self.held.shape + part[name].shape[1:], part[name].dtype
                )
            self.arrays[name][part["run"]] = part[name]

    def share(self) -> None:
        """Complete the table from the other processes' tables."""
        mine = np.flatnonzero(multihost.first_holders(self.held) == jax.process_index())
        part = {"run": mine} | {name: values[mine] for name, values in self.arrays.items()}
        for message in multihost.gather(pack(part)):
            self.add(unpack(message))

    def _filled(self, weights: Any) -> np.ndarray:
        return _padded(np.asarray(weights), self.units)

    def _check_size(self) -> None:
        study, weights = self.study, self.study.plans[0].example.weights
        runs, checkpoints = math.prod(study.shape), len(study.checkpoints)
        values = self.units * weights.shape[1] * (1 + self.trajectory * checkpoints)
        checks.fits_in_memory(
            f"the results of {runs:,} runs",
            runs * ((values + self._memory_size + 10 * checkpoints) * weights.dtype.itemsize + 100),
            "use fewer settings, seeds, folds, units or checkpoints",
        )

    def _check_names(self, wanted: Wanted) -> None:
        known = sorted({name for curves in self.curves for name in (*curves.known, *curves.names)})
        for name in wanted.names or ():
            checks.choice("a curve", name, known)
        swept, curves = set(self.study.axes.values), set(self.curve_names)
        for kind, clashes in (
            ("field", swept & (TAKEN | curves)),
            ("curve", curves & (TAKEN | set(self.study.axes.labels))),
        ):
            if clashes:
                raise ValueError(
                    f"the results already use the name {min(clashes)!r}, so rename that {kind}"
                )


def _numbers(memory: Any) -> list[Any]:
    """The arrays in a state's memory, with random keys as their numbers."""
    return [jax.random.key_data(a) if compiling.is_key(a) else a for a in jax.tree.leaves(memory)]


def _padded(values: np.ndarray, length: int) -> np.ndarray:
    """`[runs, length, ...]`, filled out with NaN."""
    widths = [(0, 0), (0, length - values.shape[1])] + [(0, 0)] * (values.ndim - 2)
    return np.pad(values, widths, constant_values=np.nan) if widths[1][1] else values
