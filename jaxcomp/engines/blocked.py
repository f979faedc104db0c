"""The exact online result at the speed of a matrix product, for many features.

Two products give the squared distances from a block of samples to every unit, and between the
samples. When a unit moves by gain g towards sample t, its squared distance to any other sample u
follows from Stewart's theorem, so the steps of the block need no further pass over the weights:

    D[u] <- (1 - g) (D[u] - g D[t]) + g |x_t - x_u|^2
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxcomp import xla
from jaxcomp.engines.feed import Feed, advanced, each_run, gains_at, pick, put
from jaxcomp.rules.prototype import GainRule, Gains
from jaxcomp.state import State

_TOLERANCE = 1e-4
_PROBES = 64


def is_accurate(X: np.ndarray, centre: np.ndarray, units: int) -> bool:
    """Whether a product's rounding is small beside the distances that decide a winner.

    Expanding `|x - w|^2` loses about `eps |x - centre| (|x - centre| + |centre|)`: too much
    when groups lie far apart. Rows of X stand in for the units that training will reach.
    """
    rows = np.random.default_rng(0).choice(len(X), min(len(X), _PROBES + units), replace=False)
    if len(rows) < 4:
        return False
    centred = X[rows].astype(float) - centre
    probes, stand_ins = np.split(centred, [min(_PROBES, len(rows) // 2)])
    lengths = np.linalg.norm(probes, axis=1)
    table = lengths[:, None] ** 2 - 2 * probes @ stand_ins.T + np.sum(stand_ins**2, axis=1)
    runner_up = np.partition(table, min(1, len(stand_ins) - 1), axis=1)[:, :2].max(axis=1)
    loss = np.finfo(X.dtype).eps * lengths * (lengths + np.linalg.norm(centre))
    return bool(np.mean(loss > _TOLERANCE * runner_up) < 0.02)


class Block(NamedTuple):
    """The samples of `length` steps from `begin` on, padded to a fixed size."""

    begin: Array
    length: Array
    x: Array  # [block, features]
    centred: Array  # [block, features]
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

        x = lax.fori_loop(0, size, copy, jnp.zeros((size, len(feed.centre)), feed.X.dtype))
        centred = x - feed.centre[None]
        offsets = jnp.sum(centred * (x + feed.centre[None]), axis=1)
        return x, centred, centred.T, jnp.sum(centred**2, axis=1), offsets

    def one(index: Array, carry: Any) -> Any:
        begin = feed.begin + index * size
        x, centred, across, norms, offsets = xla.one_kernel(gather, begin)
        length, gram = jnp.minimum(size, feed.end - begin), xla.product(centred, across)
        return advance(Block(begin, length, x, centred, across, norms, offsets, gram), carry)

    return lax.fori_loop(0, -((feed.begin - feed.end) // size), one, carry)


def stewart(distances: Array, gain: Array, to_sample: Array, between: Array) -> Array:
    """A unit's squared distances to some points, once it has moved by `gain` towards a sample."""
    return (1 - gain) * (distances - gain * to_sample) + gain * between


def blocked(rule: GainRule, states: State, feed: Feed) -> State:
    """One run after another, a block of samples at a time."""

    def advance(state: State, feed: Feed) -> State:
        run = _Run(rule, state, feed)
        gains = jax.eval_shape(run.gains, feed.begin, state.weights[:, 0], state.memory)
        weights, memory = run.moving_all() if gains.units is None else run.moving_few()
        return advanced(state, feed, weights, memory)

    return each_run(advance, states, feed)


class _Run(NamedTuple):
    rule: GainRule
    state: State
    feed: Feed

    def gains(self, t: Array, distances: Array, memory: Any) -> Gains:
        return gains_at(*self, t, jnp.maximum(distances, 0), memory)

    def moving_few(self) -> tuple[Array, Any]:
        """Moves go straight to the weights, and to those units' columns of the table."""
        centre = self.feed.centre

        def advance(block: Block, carry: tuple[Array, Array, Any]) -> tuple[Array, Array, Any]:
            def step(t: Array, carry: tuple[Array, Array, Any, Array]) -> Any:
                weights, norms, memory, table = carry
                distances = pick(table, t)
                gains = self.gains(block.begin + t, distances, memory)

                def move(arrays: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
                    weights, norms, table = arrays
                    for unit, gain in gains.moves():
                        weights = self.rule.move_one(weights, pick(block.x, t), unit, gain)
                        norms = put(norms, jnp.sum((pick(weights, unit) - centre) ** 2), unit)
                        column = pick(table, slice(None), unit)
                        column = stewart(column, gain, pick(distances, unit), block.between(t))
                        table = put(table, column, unit, axis=1)
                    return weights, norms, table

                weights, norms, table = xla.only_if(
                    gains.values.any(), move, (weights, norms, table)
                )
                return weights, norms, gains.memory, table

            def steps(carry: tuple[Array, Array, Any], products: Array) -> Any:
                table = block.offsets[:, None] + carry[1][None] - 2 * products.T
                return lax.fori_loop(0, block.length, step, (*carry, table))[:3]

            return xla.one_kernel(steps, carry, xla.product(carry[0], block.across), in_place=True)

        weights = self.state.weights
        first = weights, jnp.sum((weights - centre[None]) ** 2, axis=1), self.state.memory
        weights, _, memory = over_blocks(self.feed, 32, advance, first)
        return weights, memory

    def moving_all(self) -> tuple[Array, Any]:
        """Moves go to the table alone. A third product then applies the whole block's gains."""
        units, features = self.state.weights.shape
        size = 16 if features < 128 else 32
        centre = self.feed.centre

        def advance(block: Block, carry: tuple[Array, Any]) -> tuple[Array, Any]:
            def step(t: Array, carry: tuple[Array, Array, Array, Any]) -> Any:
                table, distances, all_gains, memory = carry
                gains, _, memory = self.gains(block.begin + t, distances, memory)
                between = block.between(t)[:, None]
                table = stewart(table, gains[None], distances[None], between)
                return table, pick(table, t + 1), put(all_gains, gains, t), memory

            def discount(kept: Array, gains: Array) -> tuple[Array, Array]:
                return kept * (1 - gains), kept * gains

            def steps(weights: Array, memory: Any, products: Array) -> tuple[Array, Array, Any]:
                def add(feature: Array, norms: Array) -> Array:
                    return norms + (pick(weights, feature) - pick(centre, feature)) ** 2

                norms = lax.fori_loop(0, features, add, jnp.zeros(units, weights.dtype), unroll=8)
                table = block.offsets[:, None] + norms[None] - 2 * products
                first = table, table[0], jnp.zeros_like(table), memory
                *_, all_gains, memory = lax.fori_loop(0, block.length, step, first)
                # What is left of each sample's pull once the later steps have diluted it.
                _, shares = lax.scan(discount, jnp.ones_like(norms), all_gains, reverse=True)
                return shares, shares.sum(axis=0), memory

            weights, memory = carry
            products = xla.product(block.centred, weights)
            shares, total, memory = xla.one_kernel(steps, weights, memory, products, in_place=True)
            pull = xla.product(block.across, shares)
            return weights + (pull - total[None] * (weights - centre[:, None])), memory

        first = self.state.weights.T, self.state.memory
        weights, memory = over_blocks(self.feed, size, advance, first)
        return weights.T, memory
