"""Engines that call `rule.update` and so take any rule."""

from typing import Any

import jax
from jax import Array, lax

from jaxcomp.engines.feed import Feed, each_run, run_axes
from jaxcomp.rules.base import Rule
from jaxcomp.state import State


def plain(rule: Rule, states: State, feed: Feed) -> State:
    """One run after another, a sample at a time."""

    def advance(state: State, feed: Feed) -> State:
        def step(t: Array, state: State) -> State:
            return rule.bind(**feed.values(t)).update(state, *feed.sample(t))

        return feed.loop(step, state)

    return each_run(advance, states, feed)


def stacked(rule: Rule, states: State, feed: Feed) -> State:
    """All runs at once under `vmap`. This is the engine for GPUs and TPUs."""

    def update(values: dict[str, Array], state: State, sample: tuple[Array, Any]) -> State:
        return rule.bind(**values).update(state, *sample)

    def step(t: Array, states: State) -> State:
        values = feed.values(t)
        axes = run_axes(values), 0, None if feed.shared else 0
        return jax.vmap(update, axes)(values, states, feed.sample(t))

    return feed.loop(step, states)


def batch(rule: Rule, states: State, feed: Feed) -> State:
    """For a rule whose step is a pass over the table, which `feed.X` then is."""

    def advance(state: State, feed: Feed) -> State:
        def step(t: Array, state: State) -> State:
            return rule.bind(**feed.values(t)).update(state, feed.X, feed.y)

        return lax.fori_loop(feed.begin, feed.end, step, state)

    return each_run(advance, states, feed)
