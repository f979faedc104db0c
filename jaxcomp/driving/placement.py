"""Keeping a small job on the CPU, where it ends sooner than on an accelerator."""

import contextlib
import math
from typing import Any

import jax

from jaxcomp.core import devices
from jaxcomp.engines import choice, costs
from jaxcomp.planning.plan import Plan


def for_training(plan: Plan, engine: str, X: Any, scorings: int) -> Any:
    """The context in which to run a plan that measures each of its runs `scorings` times."""
    if engine != "auto" or _is_settled(X):
        return contextlib.nullcontext()
    rule, runs, (rows, features) = plan.axes.rule, math.prod(plan.shape), plan.data.X.shape
    state, search = plan.example(rule), rows * costs.search_seconds(features, plan.units)
    if rule.batch:
        step, there = search, costs.LAUNCHES + runs * search / costs.SEARCH_SPEEDUP
    else:
        step, there = choice.step_seconds(rule, state, runs)
    here = (plan.steps * step + scorings * search) * math.ceil(runs / devices.cores())
    there = plan.steps * there + runs * scorings * search / costs.SEARCH_SPEEDUP
    return _quicker(here, there)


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
