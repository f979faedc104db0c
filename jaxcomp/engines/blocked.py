"""The exact online result at the speed of a matrix product, for many features.

Two products give the squared distances from a block of samples to every unit, and between the
samples. When a unit moves by gain g towards sample t, its squared distance to any other sample u
follows from Stewart's theorem, so the steps of the block need no further pass over the weights:

    D[u] <- (1 - g) (D[u] - g D[t]) + g |x_t - x_u|^2
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxcomp.core import xla
from jaxcomp.core.xla import pick, put
from jaxcomp.engines.feed import (
    Feed,
    advanced,
    each_run,
    gains_at,
    runs_first,
    runs_last,
)
from jaxcomp.rules.prototype import GainRule
from jaxcomp.state import State

_TOLERANCE = 1e-4
_PROBES = 64


def is_accurate(X: np.ndarray, rows: np.ndarray, center: np.ndarray, units: int) -> bool:
    """Whether a product's rounding is small beside the distances that decide a winner.

    Expanding `|x - w|^2` loses about `eps |x - center| (|x - center| + |center|)`: too much
    when groups lie far apart. Rows of X stand in for the units that training will reach.
    """
    rows = np.random.default_rng(0).choice(rows, min(len(rows), _PROBES + units), replace=False)
    if len(rows) < 4:
        return False
    centered = X[rows].astype(float) - center
    probes, stand_ins = np.split(centered, [min(_PROBES, len(rows) // 2)])
    lengths = np.linalg.norm(probes, axis=1)
    table = lengths[:, None] ** 2 - 2 * probes @ stand_ins.T + np.sum(stand_ins**2, axis=1)
    runner_up = np.partition(table, min(1, len(stand_ins) - 1), axis=1)[:, :2].max(axis=1)
    loss = np.finfo(X.dtype).eps * lengths * (lengths + np.linalg.norm(center))
    return bool(np.mean(loss > _TOLERANCE * runner_up) < 0.02)


class Block(NamedTuple):
    """The samples of `length` steps from `begin` on, padded to a fixed size."""

    begin: Array
    length: Array
    x: Array  # [block, features]
    centered: Array  # [block, features]
    across: Array  # [features, block], the same
    norms: Array  # [block], their squared lengths
    offsets: Array  # [block], the part of a distance to a unit that depends on the sample alone
    gram: Array  # [block, block], their products

    def between(self, t: Array) -> Array:
        """`[block]`, the squared distance from sample t to each sample."""
        return self.norms + pick(self.norms, t) - 2 * pick(self.gram, t)


def over_blocks(feed: Feed, size: int, advance: Callable[[Block, Any], Any], carry: Any) -> Any:
    """Fold `advance` over a feed's steps, `size` at a time."""

    def gather(begin: Array) -> tuple[Array, ...]:
        def copy(t: Array, x: Array) -> Array:
            return put(x, feed.sample(begin + t)[0], t)

        x = lax.fori_loop(0, size, copy, jnp.zeros((size, len(feed.center)), feed.X.dtype))
        centered = x - feed.center[None]
        offsets = jnp.sum(centered * (x + feed.center[None]), axis=1)
        return x, centered, centered.T, jnp.sum(centered**2, axis=1), offsets

    def one(index: Array, carry: Any) -> Any:
        begin = feed.begin + index * size
        x, centered, across, norms, offsets = xla.one_kernel(gather, begin)
        length, gram = jnp.minimum(size, feed.end - begin), xla.product(centered, across)
        return advance(Block(begin, length, x, centered, across, norms, offsets, gram), carry)

    return lax.fori_loop(0, -((feed.begin - feed.end) // size), one, carry)


def stewart(distances: Array, gain: Array, to_sample: Array, between: Array) -> Array:
    """A unit's squared distances to some points, once it has moved by `gain` towards a sample."""
    return (1 - gain) * (distances - gain * to_sample) + gain * between


def blocked(rule: GainRule, states: State, feed: Feed) -> State:
    """One run after another, a block of samples at a time."""

    def advance(state: State, feed: Feed) -> State:
        gains = jax.eval_shape(
            lambda d: gains_at(rule, state, feed, feed.begin, d, state.memory), state.weights[:, 0]
        )
        if gains.units is None:
            return advanced(state, feed, *_moving_all(rule, state, feed))
        return advanced(state, feed, *_moving_few(rule, state, feed, state.weights, state.memory))

    return each_run(advance, states, feed)


def ganged(rule: GainRule, states: State, feed: Feed) -> State:
    """All runs at once, if they share their samples and move few units. One product serves all."""
    runs, units, features = states.weights.shape
    weights = states.weights.swapaxes(0, 1).reshape(units * runs, features)
    weights, memory = _moving_few(rule, states, feed, weights, runs_last(states.memory))
    weights = weights.reshape(units, runs, features).swapaxes(0, 1)
    return advanced(states, feed, weights, runs_first(memory))


class _Carry(NamedTuple):
    weights: Array  # [features, units * runs]
    norms: Array  # [units * runs], squared distances from the center
    table: Array  # [block, units * runs], squared distances from the block's samples


def _moving_few(
    rule: GainRule, state: State, feed: Feed, weights: Array, memory: Any
) -> tuple[Array, Any]:
    """Moves go straight to the `[units * runs, features]` weights, and to the table's columns."""
    width, shape = len(weights), state.weights.shape[-2::-1]
    runs = width // shape[0]

    def advance(block: Block, carry: tuple[Array, Array, Any]) -> Any:
        def step(t: Array, both: tuple[_Carry, Any]) -> tuple[_Carry, Any]:
            carry, memory = both
            distances = pick(carry.table, t)[:width].clip(0)
            gains = gains_at(rule, state, feed, block.begin + t, distances.reshape(shape), memory)
            units, values = gains.units.reshape(-1, runs), gains.values.reshape(-1, runs)
            moving = values.any(axis=0)

            def move(run: Array, index: Array, carry: _Carry) -> _Carry:
                unit, gain = pick(units, index, run) * runs + run, pick(values, index, run)
                weights = rule.move_one(carry.weights, pick(block.x, t), unit, gain, axis=1)
                norm = jnp.sum((pick(weights, slice(None), unit) - feed.center) ** 2)
                column = pick(carry.table, slice(None), unit)
                column = stewart(column, gain, pick(distances, unit), block.between(t))
                return _Carry(
                    weights, put(carry.norms, norm, unit), put(carry.table, column, unit, 1)
                )

            def move_run(run: Array, carry: _Carry) -> _Carry:
                return xla.repeat_if(
                    pick(moving, run), len(units), functools.partial(move, run), carry
                )

            return lax.fori_loop(0, runs, move_run, carry), gains.memory

        def steps(weights: Array, norms: Array, memory: Any, products: Array) -> Any:
            first = _Carry(weights, norms, block.offsets[:, None] + norms[None] - 2 * products)
            last, memory = lax.fori_loop(0, block.length, step, (first, memory))
            return last.weights, last.norms, memory

        return xla.one_kernel(steps, *carry, xla.product(block.centered, carry[0]), in_place=True)

    # Columns that lay a multiple of 1 KB apart would all compete for a few sets of the cache.
    weights = jnp.pad(weights, ((0, 0 if width % 256 else 16), (0, 0)))
    norms = jnp.sum((weights - feed.center[None]) ** 2, axis=1)
    size = 16 if runs > 1 else 32
    weights, _, memory = over_blocks(feed, size, advance, (weights.T, norms, memory))
    return weights.T[:width], memory


def _moving_all(rule: GainRule, state: State, feed: Feed) -> tuple[Array, Any]:
    """Moves go to the table alone. A third product then applies the whole block's gains."""
    units, features = state.weights.shape
    size = 16 if features < 128 else 32
    center = feed.center

    def advance(block: Block, carry: tuple[Array, Any]) -> tuple[Array, Any]:
        def step(t: Array, carry: tuple[Array, Array, Array, Any]) -> Any:
            table, distances, all_gains, memory = carry
            gains, _, memory = gains_at(
                rule, state, feed, block.begin + t, distances.clip(0), memory
            )
            between = block.between(t)[:, None]
            table = stewart(table, gains[None], distances[None], between)
            return table, pick(table, t + 1), put(all_gains, gains, t), memory

        def discount(kept: Array, gains: Array) -> tuple[Array, Array]:
            return kept * (1 - gains), kept * gains

        def steps(weights: Array, memory: Any, products: Array) -> tuple[Array, Array, Any]:
            def add(feature: Array, norms: Array) -> Array:
                return norms + (pick(weights, feature) - pick(center, feature)) ** 2

            norms = lax.fori_loop(0, features, add, jnp.zeros(units, weights.dtype), unroll=8)
            table = block.offsets[:, None] + norms[None] - 2 * products
            first = table, table[0], jnp.zeros_like(table), memory
            *_, all_gains, memory = lax.fori_loop(0, block.length, step, first)
            # What is left of each sample's pull once the later steps have diluted it.
            _, shares = lax.scan(discount, jnp.ones_like(norms), all_gains, reverse=True)
            return shares, shares.sum(axis=0), memory

        weights, memory = carry
        products = xla.product(block.centered, weights)
        shares, total, memory = xla.one_kernel(steps, weights, memory, products, in_place=True)
        pull = xla.product(block.across, shares)
        return weights + (pull - total[None] * (weights - center[:, None])), memory

    first = state.weights.T, state.memory
    weights, memory = over_blocks(feed, size, advance, first)
    return weights.T, memory
