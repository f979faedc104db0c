"""A checked description of runs that share a compiled loop."""

import dataclasses
import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxcomp.core import checks
from jaxcomp.core.editions import edition
from jaxcomp.planning.data import Data
from jaxcomp.planning.folds import make_folds
from jaxcomp.planning.pools import Pools
from jaxcomp.planning.sample_order import Stream
from jaxcomp.planning.samplers import FOR_STARTS, draw
from jaxcomp.planning.settings import Settings
from jaxcomp.planning.starts import GivenStart, Starts
from jaxcomp.rules.base import Rule
from jaxcomp.state import State


@dataclasses.dataclass(frozen=True)
class Plan:
    """One run for each setting, seed and fold. Runs of one seed and fold share start and samples.

    Attributes:
        checkpoints: The step counts at which runs are measured. The last is where they end.
        in_turn_from: If the rows come once each and in order, the step of the first.
    """

    settings: Settings
    pools: Pools
    seeds: list[int]
    starts: Starts
    steps: int
    checkpoints: list[int]
    sampling: str = "shuffle"
    order: np.ndarray | None = None
    in_turn_from: int | None = None

    @property
    def data(self) -> Data:
        """The rows as they were given."""
        return self.pools.data

    @property
    def shape(self) -> tuple[int, int, int]:
        """The numbers of settings, seeds and folds."""
        return self.settings.count, len(self.seeds), len(self.pools.folds)

    @property
    def units(self) -> int:
        """The number of units in each run."""
        return self.starts.units

    @functools.cached_property
    def rule(self) -> Rule:
        """One of the plan's rules. A user's own is marked with what its code now does."""
        rule = self.settings.rule
        if type(rule).__module__.startswith("jaxcomp."):
            return rule
        weights, _ = self._first
        x = jax.ShapeDtypeStruct((2,) * rule.batch + weights.shape[1:], weights.dtype)

        def first_step(rule: Rule, first: Any, x: Array, label: Array) -> State:
            return rule.update(rule.init(*first), x, label if rule.supervised else None)

        return rule.marked(edition(first_step, with_zeros(rule), self._first, x, np.int32(0)))

    @functools.cached_property
    def example(self) -> State:
        """The shapes and types in the state of one run."""
        return _initial.eval_shape(with_zeros(self.rule), *self._first)

    @property
    def _first(self) -> tuple[jax.ShapeDtypeStruct, Any]:
        shape = self.units, self.data.X.shape[1]
        return jax.ShapeDtypeStruct(shape, jnp.result_type(float)), self.codes(0)

    def codes(self, fold: int) -> Any:
        """`[units]`, the label codes of a fold's runs, or None."""
        return self.starts.codes(fold) if self.settings.rule.supervised else None

    def extent(self, fold: int) -> tuple[np.ndarray, np.ndarray]:
        """Each feature's least and greatest value, as a fold's runs see them at any step."""
        sampler = self.data.sampler
        if sampler is None or not sampler.drifts:
            return self.pools.extent(fold)
        numbers = np.arange(self.data.given)
        steps = np.linspace(0, self.steps, len(numbers)).astype(int)
        X = np.asarray(
            draw(sampler, np.array([FOR_STARTS], np.uint32), numbers, steps, None)[0]
        ).astype(float)
        return np.fmin.reduce(X), np.fmax.reduce(X)

    def stream(self, seed: int, fold: int) -> Any:
        """Sliced by steps, it gives positions in the fold's training rows."""
        if self.order is not None:
            return self.order
        rows = len(self.pools.folds[fold].train)
        return Stream(rows, seed, self.sampling, self.pools.weight(fold))


def with_zeros(rule: Rule) -> Rule:
    """The rule with a number in place of each schedule, for tracing."""
    return rule.bind(**dict.fromkeys(rule.settings(), 0.0))


@jax.jit
def _initial(rule: Rule, weights: Array, codes: Array | None) -> State:
    return rule.init(weights, codes)


def plan_for_rows(rule: Rule, start: State, now: State, data: Data) -> Plan:
    """The plan that carries a run on from `now` with one update for each row, in order.

    It may pass the run's horizon, where the schedules keep their last values.
    """
    return Plan(
        settings=Settings(rule),
        pools=Pools(data, make_folds(None, data, None)),
        seeds=[0],
        starts=GivenStart(start, rule, data, None),
        steps=int(now.horizon),
        checkpoints=[checks.count("the step reached", int(now.step) + data.given)],
        in_turn_from=int(now.step),
    )
