"""Which engine suits a job, and how many runs it should take at once."""

from collections.abc import Callable
from typing import Any

import jax

from jaxcomp import checks, xla
from jaxcomp.engines import ENGINES
from jaxcomp.rules.base import Rule
from jaxcomp.rules.prototype import GainRule
from jaxcomp.state import State

_MOST_UNROLLED_FEATURES = 64


def able(rule: Rule, state: State) -> list[str]:
    """The engines that give this rule's exact result."""
    if rule.batch:
        return ["batch"]
    if not isinstance(rule, GainRule) or _moves(rule, state) is None:
        return ["plain", "stacked"]
    unrolled = ["wide", "columns"] if state.weights.shape[1] <= _MOST_UNROLLED_FEATURES else []
    return ["plain", "stacked", *unrolled, *([] if rule.gaps else ["blocked"])]


def choose(asked: str, rule: Rule, state: State, runs: int, accurate: Callable[[], bool]) -> str:
    """The engine for `runs` runs like `state`. `accurate` says if products are safe on the data."""
    checks.choice("engine", asked, ("auto", *ENGINES))
    engines = able(rule, state)
    if asked == "auto":
        wishes = _preferences(rule, state, runs) if xla.on_cpu() else ["stacked"]
        usable = (name for name in wishes if name in engines and (name != "blocked" or accurate()))
        return next(usable, engines[0])
    if asked not in engines:
        raise ValueError(f"the {asked} engine cannot run this job; it can use {', '.join(engines)}")
    return asked if asked != "blocked" or accurate() else "plain"


def _preferences(rule: Rule, state: State, runs: int) -> list[str]:
    """Engines for a CPU, fastest first. The limits are from `experiments/benchmark`."""
    units, features = state.weights.shape
    if not isinstance(rule, GainRule):
        return ["stacked"] if runs > 1 and units * features <= 256 else []
    dense = _moves(rule, state) == "all"
    wishes = {
        "wide": runs >= 16 and units * (features + 3) <= 400,
        "columns": features <= 24 and units >= features,
        "blocked": units * features >= (8_000 if dense else 12_000) and units >= 24,
    }
    return [name for name, suits in wishes.items() if suits]


def most_runs(engine: str, cells: int) -> int:
    """The largest tile for models of `cells` weights."""
    if not xla.on_cpu():
        return 1 if engine == "batch" else max(1, min(4096, 2**26 // cells))
    if engine == "wide":
        return 128 if cells <= 64 else 64
    return max(1, min(64 if engine == "stacked" else 16, 2**17 // cells))


def _moves(rule: GainRule, state: State) -> str | None:
    """Whether "few" or "all" units move; None if the rule does more than state its gains."""
    rewritten = type(rule).learn is not GainRule.learn or type(rule).update is not Rule.update
    if rewritten or not rule.is_euclidean:
        return None
    numbers = rule.bind(**dict.fromkeys(rule.settings(), 0.0))
    traced = _gains.trace(numbers, state, 0 if rule.supervised else None)
    weights = traced.jaxpr.jaxpr.invars[len(jax.tree.leaves(numbers))]
    if any(used is weights for equation in traced.jaxpr.eqns for used in equation.invars):
        return None
    return "all" if traced.out_info.units is None else "few"


@jax.jit
def _gains(rule: GainRule, state: State, label: Any) -> Any:
    distances = jax.numpy.zeros(len(state.weights), state.weights.dtype)
    return rule.full_gains(distances, label, state)
