"""Checking a kernel on the device before it is first trusted with a rule and a shape."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from jaxcomp.core import devices
from jaxcomp.engines.feed import Feed
from jaxcomp.rules.base import Rule
from jaxcomp.state import State

Advance = Callable[[Rule, State, Feed], State]

_STEPS = 48
#: Rounding can turn a near tie, and that run then parts from its twin. This share of runs may.
_PARTING = 0.01

_verdicts: dict[Any, str | None] = {}


class KernelWarning(RuntimeWarning):
    """The GPU kernel failed its check, so a slower loop does the work. The results are sound.

    Examples:
        >>> import warnings
        >>> with warnings.catch_warnings(action="error", category=jc.KernelWarning):
        ...     run = jc.train(jc.LVQ1(0.03), X, y, steps=200)  # Stop, rather than slow down.
    """


def fault(kernel: Advance, usual: Advance, rule: Rule, states: State, feed: Feed) -> str | None:
    """Why `kernel` cannot stand in for `usual` on arguments of these shapes, or None if it can."""
    leaves, structure = jax.tree.flatten((rule, states, feed))
    key = structure, tuple(map(jax.typeof, leaves)), devices.current().device_kind
    if key not in _verdicts:
        _verdicts[key] = _compare(kernel, usual, rule, states, feed)
    return _verdicts[key]


def _compare(kernel: Advance, usual: Advance, rule: Rule, states: State, feed: Feed) -> str | None:
    states, feed = _trial(states, feed)
    try:
        got = jax.device_get(kernel(rule, jax.device_put(states), feed))
    except Exception as error:  # Pallas and its compilers raise errors of every kind.
        return f"it did not compile ({type(error).__name__}: {str(error).strip()[:200]})"
    wanted = jax.device_get(usual(rule, jax.device_put(states), feed))

    def agrees(got: np.ndarray, wanted: np.ndarray) -> np.ndarray:
        close = np.isclose(got, wanted, rtol=1e-3, atol=1e-4, equal_nan=True)
        return close.reshape(len(close), -1).all(axis=1)

    parted = ~functools.reduce(np.logical_and, jax.tree.leaves(jax.tree.map(agrees, got, wanted)))
    if parted.mean() > _PARTING:
        return f"it disagreed with the XLA path on {parted.sum():,} of {len(parted):,} trial runs"
    return None


def _trial(states: State, feed: Feed) -> tuple[State, Feed]:
    """Arguments of the same shapes and labels, with numbers that move units and never tie.

    The real ones could prove nothing, at a rate of 0, or fail a sound kernel, on rows that tie.
    """
    rng = np.random.default_rng(0)

    def drawn(like: Any, low: float, high: float) -> Any:
        return np.resize(rng.uniform(low, high, 99_991).astype(like.dtype), like.shape)

    settings = {name: s.holding(drawn(s.table, 0.2, 0.6)) for name, s in feed.settings.items()}
    order = feed.order.holding(drawn(feed.order.table, 0, len(feed.X)))
    trial = feed._replace(X=drawn(feed.X, -1, 1), order=order, settings=settings)
    states = jax.device_get(states).replace(weights=drawn(states.weights, -1, 1))
    return states, jax.device_put(trial)._replace(begin=1, end=1 + _STEPS)
