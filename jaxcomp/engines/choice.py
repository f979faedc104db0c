"""Which engine suits a job, and how many runs it should take at once."""

from collections.abc import Callable
from typing import Any

import jax

from jaxcomp import checks, xla
from jaxcomp.engines import ENGINES, costs
from jaxcomp.rules.base import Rule
from jaxcomp.rules.prototype import GainRule
from jaxcomp.state import State

_MOST_UNROLLED_FEATURES = 64
_PRODUCTS = ("blocked", "ganged")


def able(rule: Rule, state: State) -> list[str]:
    """The engines that give this rule's exact result."""
    if rule.batch:
        return ["batch"]
    moves = _moves(rule, state) if isinstance(rule, GainRule) else None
    unrolled = moves is not None and state.weights.shape[1] <= _MOST_UNROLLED_FEATURES
    products = moves is not None and not getattr(rule, "gaps", False)
    takes = {"wide": unrolled, "columns": unrolled, "blocked": products}
    takes["ganged"] = products and moves == "few"
    return ["plain", "stacked", *(name for name, can in takes.items() if can)]


def choose(
    asked: str, rule: Rule, state: State, runs: int, sharing: int, accurate: Callable[[], bool]
) -> str:
    """The engine for `runs` runs like `state`, which share their samples in groups of `sharing`.

    `accurate` says whether matrix products are safe on the data. If not, they are never used.
    """
    checks.choice("engine", asked, ("auto", *ENGINES))
    engines, wishes = able(rule, state), [asked]
    if asked == "auto":
        wishes = _preferences(rule, state, runs, sharing) if xla.on_cpu() else ["stacked"]
    elif asked not in engines:
        raise ValueError(f"the {asked} engine cannot run this job; it can use {', '.join(engines)}")
    safe = (name for name in wishes if name in engines and (name not in _PRODUCTS or accurate()))
    return next(safe, engines[0])


def _preferences(rule: Rule, state: State, runs: int, sharing: int) -> list[str]:
    """Engines for a CPU, fastest first."""
    units, features = state.weights.shape
    if not isinstance(rule, GainRule):
        together = runs > 1 and (units == 1 or units * features <= 512)
        return ["stacked"] if together or (units <= 8 and 16 <= features < 64) else []
    times = costs.estimates(features, units, _moves(rule, state) == "all", runs, sharing)
    return sorted(times, key=times.__getitem__)


def tile_sizes(engine: str, cells: int) -> range:
    """How many runs a tile may have, for models of `cells` weights."""
    if not xla.on_cpu():
        return range(1, 1 + (1 if engine == "batch" else max(1, min(4096, 2**26 // cells))))
    if engine == "wide":
        return range(costs.NARROWEST, 1 + (128 if cells <= 24 else 64), costs.LANES)
    cached = 2**17 // cells
    if engine == "ganged":
        return range(8, 1 + max(8, min(32, cached)), 8)
    return range(1, 1 + max(1, min(64 if engine == "stacked" else 16, cached)))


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
