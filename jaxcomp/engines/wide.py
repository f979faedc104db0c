"""Engines for few features, which put a longer axis last so that it fills the vector lanes."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxcomp import xla
from jaxcomp.distances import by_feature
from jaxcomp.engines.feed import Feed, each_run, unread_weights
from jaxcomp.rules.prototype import GainRule, Gains
from jaxcomp.state import State


def wide(rule: GainRule, states: State, feed: Feed) -> State:
    """All runs at once, with weights laid out `[features, units, runs]`. It suits small models."""
    _, units, features = states.weights.shape
    first_step = states.step[0] - feed.begin

    def step(t: Array, carry: tuple[Array, Any]) -> tuple[Array, Any]:
        weights, memory = carry
        x, label = feed.sample(t)
        x = x.T.reshape(features, 1, -1)

        def gains_of(values: Any, distances: Array, label: Any, state: State, memory: Any) -> Gains:
            seen = unread_weights(state, (units, features), first_step + t, memory)
            return rule.bind(**values).full_gains(distances, label, seen)

        gains = jax.vmap(gains_of, (0, 1, None if feed.shared else 0, 0, -1), out_axes=-1)(
            feed.values(t), by_feature(x, weights, rule.gaps), label, states, memory
        )
        table = gains.values
        if gains.units is not None:
            index = jnp.arange(units, dtype=gains.units.dtype)[:, None]
            table = sum(jnp.where(index == unit[None], g[None], 0) for unit, g in gains.moves())
        return rule.moved(weights, x, table[None]), gains.memory

    weights, memory = xla.one_kernel(
        lambda first: lax.fori_loop(feed.begin, feed.end, step, first),
        (states.weights.T, jax.tree.map(lambda leaf: jnp.moveaxis(leaf, 0, -1), states.memory)),
    )
    memory = jax.tree.map(lambda leaf: jnp.moveaxis(leaf, -1, 0), memory)
    return states.replace(
        weights=weights.T, memory=memory, step=states.step + feed.end - feed.begin
    )


def columns(rule: GainRule, states: State, feed: Feed) -> State:
    """One run after another, with weights laid out `[features, units]`. It suits many units."""

    def advance(state: State, feed: Feed) -> State:
        def step(t: Array, carry: tuple[Array, Any]) -> tuple[Array, Any]:
            weights, memory = carry
            x, label = feed.sample(t)
            seen = unread_weights(state, state.weights.shape, state.step + t - feed.begin, memory)
            distances = by_feature(x, weights, rule.gaps)
            gains = rule.bind(**feed.values(t)).full_gains(distances, label, seen)
            if gains.units is None:
                return rule.moved(weights, x[:, None], gains.values[None]), gains.memory

            def move(weights: Array) -> Array:
                for unit, gain in gains.moves():
                    weights = rule.move_one(weights, x, unit, gain, axis=1)
                return weights

            return lax.cond(gains.values.any(), move, lambda same: same, weights), gains.memory

        weights, memory = xla.one_kernel(
            lambda first: lax.fori_loop(feed.begin, feed.end, step, first),
            (state.weights.T, state.memory),
        )
        return state.replace(
            weights=weights.T, memory=memory, step=state.step + feed.end - feed.begin
        )

    return each_run(advance, states, feed)
