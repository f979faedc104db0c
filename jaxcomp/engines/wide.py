"""Engines for few features, which put a longer axis last so that it fills the vector lanes."""

import contextlib
import functools
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxcomp.core import xla
from jaxcomp.core.distances import by_feature
from jaxcomp.engines.feed import (
    Feed,
    advanced,
    each_run,
    for_every_unit,
    gains_at,
    runs_first,
    runs_last,
)
from jaxcomp.engines.lanes import Lanes, Parts, Unsupported, map_parts
from jaxcomp.rules.prototype import GainRule, Gains
from jaxcomp.state import State

#: Up to this many units, a chain of selects is quicker than a look-up for each run.
_MOST_SELECTED = 64


def wide(rule: GainRule, states: State, feed: Feed) -> State:
    """All runs at once, with weights laid out `[features, units, runs]`. It suits small models."""
    _, units, features = states.weights.shape
    stored = functools.partial(xla.in_memory, never=feed.begin < 0)
    fixed = jax.tree.map(stored, runs_last(states.replace(weights=None, memory=None)))

    def find_gains(t: Array, distances: Array, memory: Any) -> Gains:
        if units <= _MOST_SELECTED:
            now = fixed.replace(step=fixed.step + t - feed.begin, memory=memory)
            with contextlib.suppress(Unsupported):
                return _gains_by_selects(rule, now, feed, t, distances)
        return gains_at(rule, states, feed, t, distances, memory)

    def step(t: Array, carry: tuple[Array, Any]) -> tuple[Array, Any]:
        weights, memory = carry
        x = feed.sample(t)[0].T.reshape(features, 1, -1)
        gains = find_gains(t, by_feature(x, weights, rule.gaps), memory)
        table = for_every_unit(gains, units)
        # The test always passes: the loop is there to have the gains worked out just once.
        moved = xla.repeat_if(
            t >= feed.begin, 1, lambda _, w: rule.moved(w, x, table[None]), weights
        )
        return moved, gains.memory

    weights, memory = feed.loop(step, (states.weights.T, runs_last(states.memory)))
    return advanced(states, feed, weights.T, runs_first(memory))


def _gains_by_selects(rule: GainRule, now: State, feed: Feed, t: Array, distances: Array) -> Gains:
    """`gains_at`, rewritten so that every operation has a run in each lane. Runs come last."""
    units, runs = distances.shape
    stored = functools.partial(xla.in_memory, never=t < feed.begin)

    def apart(array: Array) -> Parts:
        return Parts(list(array.reshape(-1, runs)), array.shape[:-1])

    def whole(parts: Parts) -> Array:
        rows = [stored(jnp.broadcast_to(item, (runs,))) for item in parts.items]
        return jnp.stack(rows).reshape(*parts.shape, runs)

    label, values = jax.tree.map(lambda item: Parts([item]), (feed.sample(t)[1], feed.values(t)))
    rule = jax.tree.map(lambda leaf: Parts(list(jnp.ravel(leaf)), jnp.shape(leaf)), rule)
    seen = apart(stored(distances)), label, jax.tree.map(apart, now)
    gains = Lanes(units, stored=stored).gains(rule.bind(**values), *seen, feed.X.shape[1])
    return map_parts(whole, gains)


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
