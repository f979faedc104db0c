"""Engines for few features, which put a longer axis last so that it fills the vector lanes."""

from typing import Any

from jax import Array

from jaxcomp import xla
from jaxcomp.distances import by_feature
from jaxcomp.engines.feed import (
    Feed,
    advanced,
    each_run,
    for_every_unit,
    gains_at,
    runs_first,
    runs_last,
)
from jaxcomp.rules.prototype import GainRule
from jaxcomp.state import State


def wide(rule: GainRule, states: State, feed: Feed) -> State:
    """All runs at once, with weights laid out `[features, units, runs]`. It suits small models."""
    _, units, features = states.weights.shape

    def step(t: Array, carry: tuple[Array, Any]) -> tuple[Array, Any]:
        weights, memory = carry
        x = feed.sample(t)[0].T.reshape(features, 1, -1)
        gains = gains_at(rule, states, feed, t, by_feature(x, weights, rule.gaps), memory)
        table = for_every_unit(gains, units)
        # The test always passes: the loop is there to have the gains worked out just once.
        moved = xla.repeat_if(
            t >= feed.begin, 1, lambda _, w: rule.moved(w, x, table[None]), weights
        )
        return moved, gains.memory

    weights, memory = feed.loop(step, (states.weights.T, runs_last(states.memory)))
    return advanced(states, feed, weights.T, runs_first(memory))


def columns(rule: GainRule, states: State, feed: Feed) -> State:
    """One run after another, with weights laid out `[features, units]`. It suits many units."""

    def advance(state: State, feed: Feed) -> State:
        def step(t: Array, carry: tuple[Array, Any]) -> tuple[Array, Any]:
            weights, memory = carry
            x = feed.sample(t)[0]
            gains = gains_at(rule, state, feed, t, by_feature(x, weights, rule.gaps), memory)
            return rule.apply(gains, weights, x, axis=1), gains.memory

        weights, memory = feed.loop(step, (state.weights.T, state.memory))
        return advanced(state, feed, weights.T, memory)

    return each_run(advance, states, feed)
