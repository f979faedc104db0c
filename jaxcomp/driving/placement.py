"""Keeping a small job on the CPU, where it ends sooner than on an accelerator."""

import contextlib
import math
from collections.abc import Sequence
from typing import Any

import jax

from jaxcomp.core import devices
from jaxcomp.engines import choice, costs
from jaxcomp.planning.plan import Plan


def for_training(plans: Sequence[Plan], engine: str, X: Any, scored: bool) -> Any:
    """The context in which to run some plans, and if `scored`, to measure their curves."""
    if engine != "auto" or _is_settled(X):
        return contextlib.nullcontext()
    times = [_seconds(plan, scored * len(plan.checkpoints)) for plan in plans]
    return _quicker(*map(sum, zip(*times, strict=True)))


def _seconds(plan: Plan, scorings: int) -> tuple[float, float]:
    """Roughly how long a plan takes on this machine's cores, and on its accelerator."""
    rule, runs, (rows, features) = plan.rule, math.prod(plan.shape), plan.data.X.shape
    state, search = plan.example, rows * costs.search_seconds(features, plan.units)
    if rule.batch:
        step, there = search, costs.LAUNCHES + runs * search / costs.SEARCH_SPEEDUP
    else:
        step, there = choice.step_seconds(rule, state, runs)
    here = (plan.steps * step + scorings * search) * math.ceil(runs / devices.cores())
    there = plan.steps * there + runs * scorings * search / costs.SEARCH_SPEEDUP
    return here, there


def for_rows(X: Any, rows: int, features: int, units: int) -> Any:
    """The context in which to find the winners of some rows."""
    if _is_settled(X):
        return contextlib.nullcontext()
    search = rows * costs.search_seconds(features, units)
    there = search / costs.SEARCH_SPEEDUP + rows * features * costs.TRANSFER
    return _quicker(search / devices.cores(), there)


def _is_settled(X: Any) -> bool:
    """Whether there is no accelerator, or the user has chosen it, or other processes rely on it."""
    chosen = jax.default_device.value is not None or getattr(X, "committed", False)
    return devices.on_cpu() or chosen or jax.process_count() > 1


def _quicker(on_cpu: float, on_accelerator: float) -> Any:
    worth_it = costs.ACCELERATOR_OVERHEAD + on_accelerator < on_cpu
    return contextlib.nullcontext() if worth_it else devices.host()
