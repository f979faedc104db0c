"""Engines for many runs of a `LinearRule`. Each run has a vector lane."""

import functools
from typing import Any

import jax.numpy as jnp
from jax import Array

from jaxcomp.core import xla
from jaxcomp.core.xla import pick, put
from jaxcomp.engines.blocks import Block, over_blocks
from jaxcomp.engines.feed import Feed, advanced, runs_first, runs_last
from jaxcomp.rules.hebbian_base import LinearRule
from jaxcomp.state import State


def wide(rule: LinearRule, states: State, feed: Feed) -> State:
    """All runs at once, with weights laid out `[units, features, runs]`. It suits few features."""
    stored = functools.partial(xla.in_memory, never=feed.begin < 0)

    def step(t: Array, carry: tuple[Array, Any]) -> tuple[Array, Any]:
        weights, memory = carry
        x = feed.sample(t)[0].T.reshape(1, weights.shape[1], -1)
        x = x if feed.shared else stored(x)
        a, memory = _rate(rule, states, feed, t, _dot(x, x)[0, 0], memory)
        return _moved(rule, t, weights, x, stored(_dot(weights, x)), a), memory

    weights, memory = feed.loop(step, runs_last((states.weights, states.memory)))
    return advanced(states, feed, *runs_first((weights, memory)))


def ganged(rule: LinearRule, states: State, feed: Feed) -> State:
    """All runs at once, if they share their samples, a block at a time. It suits many features.

    A step mixes the units with each other and with the sample, in the same way for every feature.
    So it does just the same to any linear description of the units. Here that is their outputs for
    the samples still to come, and their shares of the samples past and of the first weights.
    """
    runs, units, features = states.weights.shape
    size = 16 if features < 128 else 32
    own = jnp.broadcast_to(jnp.eye(units, dtype=feed.X.dtype)[..., None], (units, units, runs))

    def advance(block: Block, carry: tuple[Array, Any]) -> tuple[Array, Any]:
        def step(samples: Array, t: Array, carry: tuple[Array, Array]) -> tuple[Array, Array]:
            table, memory = carry
            y = xla.in_memory(pick(table, slice(None), t)[:, None], never=t < 0)
            table = put(table, 0 * y, t, 1)  # An output is spent, and a share begins.
            a, memory = _rate(rule, states, feed, block.begin + t, pick(block.norms, t), memory)
            return _moved(rule, t, table, pick(samples, t)[None, :, None], y, a), memory

        def steps(outputs: Array, memory: Any) -> tuple[Array, Array, Any]:
            samples = jnp.triu(block.gram, 1) + jnp.eye(size, dtype=outputs.dtype)
            samples = xla.in_memory(jnp.pad(samples, ((0, 0), (0, units))))
            table = jnp.concatenate([outputs.reshape(size, units, runs).swapaxes(0, 1), own], 1)
            step_in_block = functools.partial(step, samples)
            table, memory = xla.fori(0, block.length, step_in_block, (table, memory))
            shares = jnp.where(jnp.arange(size)[None, :, None] < block.length, table[:, :size], 0)
            return shares.swapaxes(0, 1).reshape(size, -1), table[:, size:], memory

        weights, memory = carry
        flat = weights.reshape(features, -1)
        shares, kept, memory = xla.one_kernel(steps, xla.product(block.x, flat), memory)
        pull = xla.product(block.across, shares).reshape(weights.shape)
        return sum((kept[None, :, k] * weights[:, k, None] for k in range(units)), pull), memory

    uncentered = feed._replace(center=jnp.zeros_like(feed.center))
    weights, memory = over_blocks(uncentered, size, advance, (states.weights.T, states.memory))
    return advanced(states, feed, weights.T, memory)


def _rate(
    rule: LinearRule, states: State, feed: Feed, t: Array, energy: Array, memory: Array
) -> tuple[Array, Array]:
    """`[1, 1, runs]`, the rate at step t for a sample with this `|x|^2`, and the next memory."""
    bound = rule.bind(**feed.values(t))
    if (a := bound.learning_rate) is None:
        now = states.replace(step=states.step + t - feed.begin, memory=memory)
        a, memory = bound.default_rate(now, jnp.broadcast_to(energy, memory.shape))
        a = xla.in_memory(a, never=t < 0)
    return jnp.broadcast_to(a, (1, 1, len(states.step))), memory


def _moved(rule: LinearRule, t: Array, weights: Array, x: Array, y: Array, a: Array) -> Array:
    # The test always passes: the loop is there to have the weights changed in place.
    return xla.repeat_if(t >= 0, 1, lambda _, w: w + a * rule.delta(y, w, x), weights)


def _dot(weights: Array, x: Array) -> Array:
    """`[units, 1, runs]`, the sum of their products over the features."""
    every = slice(None)
    return xla.total(x.shape[1], lambda f: pick(weights, every, f) * pick(x, every, f))[:, None]
