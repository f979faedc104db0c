"""Which engine suits a job, and how many runs it should take at once."""

from collections.abc import Callable
from typing import Any

import jax

from jaxcomp.core import checks, devices
from jaxcomp.engines import ENGINES, HEBBIAN, KERNEL_OR_STACKED, costs, lanes
from jaxcomp.engines.kernel.layout import Layout, best_layout
from jaxcomp.rules.base import Rule
from jaxcomp.rules.hebbian_base import LinearRule
from jaxcomp.rules.prototype import GainRule
from jaxcomp.state import State

_MOST_UNROLLED_FEATURES = 64
_PRODUCTS = ("blocked", "ganged")

#: The fast engines do the work of these methods in their own way, so none may be overridden.
_REPLACED = ("update", "at", "learn", "apply", "move_one", "moved")


def able(rule: Rule, state: State, runs: int = 1) -> list[str]:
    """The engines that give this rule's exact result."""
    return [engine for engine in ENGINES if takes(engine, rule, state, runs)]


def takes(engine: str, rule: Rule, state: State, runs: int) -> bool:
    """Whether the engine gives the exact result of `runs` runs like `state`."""
    if rule.batch or engine == "batch":
        return rule.batch and engine == "batch"
    if engine in ("plain", "stacked"):
        return True
    if isinstance(rule, LinearRule):
        return engine in HEBBIAN and _states_only_delta(rule)
    if not isinstance(rule, GainRule) or (kind := moves(rule, state)) is None:
        return False
    if engine == "kernel":
        usable = devices.on_cpu() or devices.runs_kernels()
        return usable and _layout(rule, state, runs) is not None
    if engine in _PRODUCTS:
        return not rule.gaps and (engine == "blocked" or kind == "few")
    return state.weights.shape[1] <= _MOST_UNROLLED_FEATURES


def choose(
    asked: str, rule: Rule, state: State, runs: int, sharing: int, products_pay: Callable[[], bool]
) -> str:
    """The engine for `runs` runs like `state`, which share their samples in groups of `sharing`.

    `products_pay` says whether matrix products would be quick on the data.
    """
    checks.choice("engine", asked, ("auto", *ENGINES))
    if asked != "auto":
        if not takes(asked, rule, state, runs):
            others = ", ".join(able(rule, state, runs))
            raise ValueError(f"the {asked} engine cannot run this job; it can use {others}")
        return asked
    if rule.batch:
        return "batch"
    if not devices.on_cpu():
        return KERNEL_OR_STACKED if takes("kernel", rule, state, runs) else "stacked"
    wishes = _preferences(rule, state, runs, sharing)
    exact = (name for name in wishes if takes(name, rule, state, runs))
    return next((name for name in exact if name not in _PRODUCTS or products_pay()), "plain")


def step_seconds(rule: Rule, state: State, runs: int) -> tuple[float, float]:
    """Roughly how long a step takes: of one run on a CPU core, and of all on this accelerator."""
    units, features = state.weights.shape
    here, there = costs.plain_seconds(state.nbytes), costs.stacked_seconds(runs * state.nbytes)
    if isinstance(rule, GainRule) and (kind := moves(rule, state)):
        here = 1e-9 * min(costs.estimates(features, units, kind == "all", runs, runs).values())
        if devices.runs_kernels() and (layout := _layout(rule, state, runs)):
            there = layout.seconds(runs)
    return here, there


def _preferences(rule: Rule, state: State, runs: int, sharing: int) -> list[str]:
    """Engines for a CPU, fastest first."""
    units, features = state.weights.shape
    if not isinstance(rule, GainRule):
        together = runs > 1 and (units == 1 or units * features <= 512)
        return ["stacked"] if together or (units <= 8 and 16 <= features < 64) else []
    times = costs.estimates(features, units, moves(rule, state) == "all", runs, sharing)
    return sorted(times, key=times.__getitem__)


def tile_sizes(engine: str, cells: int) -> range:
    """How many runs a CPU's tile may have, for models of `cells` weights."""
    if engine == "wide":
        return range(costs.NARROWEST, 1 + (128 if cells <= 24 else 64), costs.LANES)
    cached = 2**17 // cells
    if engine == "ganged":
        return range(8, 1 + max(8, min(32, cached)), 8)
    return range(1, 1 + max(1, min(64 if engine == "stacked" else 16, cached)))


def moves(rule: GainRule, state: State) -> str | None:
    """Whether "few" or "all" units move; None if the rule does more than state its gains."""
    if not (_inherits(rule, GainRule, _REPLACED) and rule.is_euclidean):
        return None
    numbers, label = _stand_ins(rule)
    traced = _gains.trace(numbers, state, label)
    weights = traced.jaxpr.jaxpr.invars[len(jax.tree.leaves(numbers))]
    if any(used is weights for equation in traced.jaxpr.eqns for used in equation.invars):
        return None
    return "all" if traced.out_info.units is None else "few"


def _states_only_delta(rule: LinearRule) -> bool:
    """Whether a step is the usual one, at a rate that needs no more of the sample than `|x|^2`."""
    rate = ("_energy", "default_rate", "initial_memory") if rule.learning_rate is None else ()
    return _inherits(rule, LinearRule, ("update", "at", "learn", "change", *rate))


def _inherits(rule: Rule, base: type[Rule], methods: tuple[str, ...]) -> bool:
    return all(getattr(type(rule), name) is getattr(base, name) for name in methods)


def _layout(rule: GainRule, state: State, runs: int) -> Layout | None:
    """How the GPU kernel would hold these runs, if they fit and their gains can be rewritten."""
    units, features = state.weights.shape
    layout = best_layout(units, features, runs, state.weights.dtype)
    numbers, label = _stand_ins(rule)
    if layout is not None and lanes.can_rewrite(numbers, state, label, layout.unit_lanes):
        return layout
    return None


def _stand_ins(rule: GainRule) -> tuple[GainRule, int | None]:
    """The rule with a number for each setting, and a label if it takes one."""
    return rule.bind(**dict.fromkeys(rule.settings(), 0.0)), 0 if rule.supervised else None


@jax.jit
def _gains(rule: GainRule, state: State, label: Any) -> Any:
    distances = jax.numpy.zeros(len(state.weights), state.weights.dtype)
    return rule.full_gains(distances, label, state)
