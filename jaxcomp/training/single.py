"""Carrying out a plan of one run, from its start or from a later state."""

import dataclasses
import functools
import warnings
from typing import Any

import jax
import numpy as np

from jaxcomp.core import checks
from jaxcomp.driving import driver, tiles, trials
from jaxcomp.driving.curves import Curves
from jaxcomp.driving.divergence import DivergenceWarning
from jaxcomp.driving.feeder import Feeder
from jaxcomp.driving.progress import progress_bar
from jaxcomp.planning.plan import Plan
from jaxcomp.state import State
from jaxcomp.training import first_phases


@dataclasses.dataclass(frozen=True)
class Outcome:
    """The checkpoints that a run reached, and the default device under which it trained."""

    plan: Plan
    tile: tiles.Tile
    first: State
    reached: list[driver.Checkpoint]
    device: Any

    @property
    def labels(self) -> np.ndarray | None:
        """`[units]`, in the type that y had."""
        codes = self.plan.codes(0)
        return None if codes is None else self.plan.data.classes[codes]

    @property
    def start(self) -> State:
        """The state before the first update."""
        return self._alone(self.first)

    @functools.cached_property
    def state(self) -> State:
        """The last state that had not overflowed."""
        return self._alone(self.reached[-1].health.states)

    @property
    def diverged(self) -> bool:
        """Whether the run diverged at any checkpoint."""
        return np.asarray(self.reached[-1].health.diverged).item()

    def curves(
        self, trajectory: bool, before: dict[str, np.ndarray] | None = None
    ) -> dict[str, np.ndarray]:
        """The curves at each checkpoint, and their `step`, after any that came `before`."""
        with (
            jax.enable_x64(self.first.weights.dtype == np.float64),
            jax.default_device(self.device),
        ):
            measured = Curves(self.plan).measure(self.tile, self.reached)
        curves = {name: values[0] for name, values in measured.items()}
        curves["step"] = np.array([checkpoint.step for checkpoint in self.reached])
        if trajectory:
            curves["trajectory"] = np.concatenate([c.health.states.weights for c in self.reached])
        if before is None:
            return curves
        return {n: np.concatenate([before[n], v]) for n, v in curves.items() if n in before}

    def _alone(self, states: State) -> State:
        one = jax.tree.map(lambda leaf: leaf[0], jax.device_get(states))
        return jax.device_put(one).with_labels(self.labels)

    def _why_diverged(self) -> str:
        step = next(checkpoint.step for checkpoint in self.reached if checkpoint.health.diverged[0])
        what = "a unit went many times further out than the data or the start"
        if self.reached[-1].health.overflowed[0]:
            what = f"its weights overflowed, and those of step {int(self.state.step):,} are kept"
        name = type(self.plan.rule).__name__
        return (
            f"{name} diverged by step {step:,}: {what}. Lower the learning rate or use fewer steps."
        )


def carry_out(
    plan: Plan, stop: int | None, engine: str, progress: bool, earlier: State | None = None
) -> Outcome:
    """Train as far as `stop` or the last checkpoint, and warn if the run diverges."""
    begin, end = 0 if earlier is None else int(earlier.step), plan.checkpoints[-1]
    stop = end if stop is None else checks.count("stop", stop, least=begin + 1)
    if stop > end:
        raise ValueError(f"stop is {stop}, but the run has only {end} steps")
    due = [step for step in plan.checkpoints if step < stop and (step > begin or earlier is None)]
    size = 2 * len(due) * plan.example.nbytes
    checks.fits_in_memory(f"the weights at {len(due):,} checkpoints", size, "use fewer checkpoints")

    (tile,) = tiles.cut(plan, engine)
    first_phases.run([(plan, tile)], progress)

    def train(plan: Plan, report: trials.Report) -> tuple[Outcome, driver.Checkpoint]:
        feeder = Feeder(plan, tile)
        first = driver.begin(feeder)
        resumed = None if earlier is None else _like(first.states, earlier)
        reached = list(driver.drive(feeder, first, [*due, stop], report, resumed))
        return Outcome(plan, tile, first.states, reached, jax.default_device.value), reached[-1]

    with progress_bar(stop - begin, progress) as bar:
        outcome = trials.settle(plan, tile, train, bar.update)[0].result
    if outcome.diverged:
        warnings.warn(outcome._why_diverged(), DivergenceWarning, stacklevel=3)
    return outcome


def _like(first: State, state: State) -> State:
    """A state as the only run of a tile. It may have been stopped in the other precision."""
    alone = jax.tree.map(lambda leaf: leaf[None], jax.device_get(state.with_labels(None)))
    return jax.tree.map(
        lambda leaf, like: leaf if leaf.dtype == like.dtype else leaf.astype(like.dtype),
        alone.replace(codes=first.codes),
        first,
    )
