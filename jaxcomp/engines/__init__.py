"""The loops that apply a rule. All give the plain loop's answer, up to rounding.

An engine is `(rule, states, feed) -> states`, where the states have a leading axis of runs.
"""

from collections.abc import Callable
from typing import Any

from jaxcomp import xla
from jaxcomp.engines.blocked import blocked, ganged
from jaxcomp.engines.feed import Feed
from jaxcomp.engines.plain import batch, plain, stacked
from jaxcomp.engines.wide import columns, wide
from jaxcomp.rules.base import Rule
from jaxcomp.state import State

ENGINES: dict[str, Callable[[Any, State, Feed], State]] = {
    engine.__name__: engine for engine in (plain, stacked, wide, columns, blocked, ganged, batch)
}


def _advance(engine: str, rule: Rule, states: State, feed: Feed) -> State:
    return ENGINES[engine](rule, states, feed)


#: Run the named engine, compiled.
advance = xla.jit(_advance, static_argnums=0)
