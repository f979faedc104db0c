"""The loops that apply a rule. All give the plain loop's answer, up to rounding.

An engine is `(rule, states, feed) -> states`, where the states have a leading axis of runs.
"""

import functools
import warnings
from collections.abc import Callable
from typing import Any

from jaxcomp.core import compiling, devices
from jaxcomp.engines import hebbian, metric
from jaxcomp.engines.blocked import blocked, ganged
from jaxcomp.engines.feed import Feed
from jaxcomp.engines.kernel import trust
from jaxcomp.engines.kernel.loop import kernel
from jaxcomp.engines.plain import batch, plain, stacked
from jaxcomp.engines.pruned import pruned
from jaxcomp.engines.wide import columns, wide
from jaxcomp.rules.base import Rule
from jaxcomp.rules.glvq import GMLVQ
from jaxcomp.rules.hebbian_base import LinearRule
from jaxcomp.state import State

ENGINES: dict[str, Callable[[Any, State, Feed], State]] = {
    engine.__name__: engine
    for engine in (plain, stacked, wide, pruned, columns, blocked, ganged, batch, kernel)
}

#: The forms that some of them take for a rule that does not state gains.
_FORMS: dict[type[Rule], dict[str, Any]] = {
    LinearRule: {"wide": hebbian.wide, "ganged": hebbian.ganged},
    GMLVQ: {"blocked": metric.blocked},
}

#: What "auto" chooses for a GPU: `kernel` if it passes its check there, and `stacked` if not.
KERNEL_OR_STACKED = "kernel or stacked"


def own_forms(rule: Rule) -> dict[str, Any]:
    """The engines that have a form for this kind of rule, unless it states gains."""
    return next((forms for kind, forms in _FORMS.items() if isinstance(rule, kind)), {})


def _advance(engine: str, rule: Rule, states: State, feed: Feed) -> State:
    return (ENGINES | own_forms(rule))[engine](rule, states, feed)


#: The named engine, compiled.
compiled = compiling.jit(_advance, static_argnums=0, trains=2)


def advance(engine: str, rule: Rule, states: State, feed: Feed) -> State:
    """Run the named engine. On an accelerator this uses up `states`."""
    if engine in ("kernel", KERNEL_OR_STACKED) and not devices.on_cpu():
        doubted, trusted = (functools.partial(compiled, name) for name in ("kernel", "stacked"))
        if fault := trust.fault(doubted, trusted, rule, states, feed):
            message = f"the GPU kernel for {type(rule).__name__} is not used, since {fault}"
            if engine == "kernel":
                raise RuntimeError(message)
            warnings.warn(f"{message}; the XLA path runs instead", trust.KernelWarning, 2)
        engine = "stacked" if fault else "kernel"
    return compiled(engine, rule, states, feed)
