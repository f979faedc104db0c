"""Engines for few features, which put a longer axis last so that it fills the vector lanes."""

import functools
from collections.abc import Iterable
from typing import Any

import jax.numpy as jnp
from jax import Array

from jaxcomp.core import xla
from jaxcomp.core.distances import by_feature, inverse_lengths
from jaxcomp.engines import selects
from jaxcomp.engines.costs import MOST_SELECTED
from jaxcomp.engines.feed import (
    Feed,
    advanced,
    each_run,
    for_every_unit,
    gains_at,
    moves_few,
    over_chosen,
    runs_first,
    runs_last,
)
from jaxcomp.rules.prototype import GainRule
from jaxcomp.state import State


def wide(rule: GainRule, states: State, feed: Feed) -> State:
    """All runs at once, with weights laid out `[units, features, runs]`. It suits small models."""
    _, units, features = states.weights.shape
    stored = functools.partial(xla.in_memory, never=feed.begin < 0)
    find_gains = selects.finder(rule, states, feed, MOST_SELECTED)

    def all_scales(weights: Array, t: Array) -> Any:
        return _scales(rule, _by_feature(weights), t)

    def step(t: Array, carry: tuple[Array, Any, Any]) -> tuple[Array, Any, Any]:
        weights, scales, memory = carry
        x = stored(feed.sample(t)[0].T.reshape(features, 1, -1))
        gains = find_gains(t, _distances(rule, x, _by_feature(weights), scales, t), memory)
        if feed.shared and gains.units is not None and xla.tuning():

            def move(unit: Array, gain: Array, carry: tuple[Array, Any]) -> tuple[Array, Any]:
                weights, scales = carry
                w = rule.moved(xla.pick(weights, unit), x[:, 0], gain[None])
                if scales is not None:
                    w = xla.in_memory(w, never=unit < 0)
                    scales = xla.put(scales, _scales(rule, w, unit), unit)
                return xla.put(weights, w, unit), scales

            return *over_chosen(gains, units, move, (weights, scales)), gains.memory
        table = for_every_unit(gains, units)
        # The test always passes: the loop is there to have the gains worked out just once.
        moved = xla.repeat_if(
            t >= feed.begin,
            1,
            lambda _, w: rule.moved(w, x.swapaxes(0, 1), table[:, None]),
            weights,
        )
        return moved, all_scales(moved, t), gains.memory

    weights, memory = runs_last((states.weights, states.memory))
    weights, _, memory = feed.loop(step, (weights, all_scales(weights, feed.begin), memory))
    return advanced(states, feed, *runs_first((weights, memory)))


def columns(rule: GainRule, states: State, feed: Feed) -> State:
    """One run after another, with weights laid out `[features, units]`. It suits many units."""

    def advance(state: State, feed: Feed) -> State:
        units, few = len(state.weights), moves_few(rule, state, feed)

        def step(t: Array, carry: tuple[Array, Any, Any]) -> tuple[Array, Any, Any]:
            weights, scales, memory = carry
            x = feed.sample(t)[0]
            distances = _distances(rule, x, weights, scales, t)
            if few:
                distances = xla.in_memory(distances, never=t < 0)[:units]
            gains = gains_at(rule, state, feed, t, distances, memory)
            if not few:
                gains = gains._replace(values=xla.in_memory(gains.values, never=t < 0))
            weights = rule.apply(gains, weights, x, axis=1)
            if scales is None or gains.units is None:
                return weights, _scales(rule, weights, t), gains.memory

            def rescale(index: Array, scales: Array) -> Array:
                w = xla.pick(weights, slice(None), unit := gains.units[index])
                return xla.put(scales, inverse_lengths(jnp.sum(w**2)), unit)

            scales = xla.repeat_if(gains.values.any(), len(gains.units), rescale, scales)
            return weights, scales, gains.memory

        # Units past the last whole vector would be measured one at a time.
        weights = jnp.pad(state.weights.T, ((0, 0), (0, -units % xla.LANES if few else 0)))
        first = weights, _scales(rule, weights, feed.begin), state.memory
        weights, _, memory = feed.loop(step, first)
        return advanced(state, feed, weights.T[:units], memory)

    return each_run(advance, states, feed)


def _by_feature(weights: Array) -> list[Array]:
    """The `[units, runs]` weights of each feature. XLA would carry out a transposition in full."""
    return [weights[:, feature] for feature in range(weights.shape[1])]


def _scales(rule: GainRule, vectors: Iterable[Array], t: Array) -> Any:
    """Under "cosine", what turns `[features, ...]` vectors into directions. Otherwise None."""
    if rule.is_euclidean:
        return None
    return xla.in_memory(
        inverse_lengths(xla.in_pairs(jnp.add, [v**2 for v in vectors])), never=t < 0
    )


def _distances(rule: GainRule, x: Array, weights: Iterable[Array], scales: Any, t: Array) -> Array:
    """`rule.distances`, for a sample and weights that have the features first."""
    if scales is None:
        return by_feature(x, weights, rule.gaps)
    direction = xla.in_memory(x * _scales(rule, x, t)[None], never=t < 0)
    return by_feature(direction, [w * scales for w in weights])
