"""The exact online result at the speed of a matrix product, for many features.

Two products give the squared distances from a block of samples to every unit, and between the
samples. When a unit moves by gain g towards sample t, its squared distance to any other sample u
follows from Stewart's theorem, so the steps of the block need no further pass over the weights:

    D[u] <- (1 - g) (D[u] - g D[t]) + g |x_t - x_u|^2
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxcomp import xla
from jaxcomp.engines.feed import Feed, each_run, pick, unread_weights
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


class _Block(NamedTuple):
    """The samples of `length` steps from `begin` on, padded to a fixed size."""

    begin: Array
    length: Array
    x: Array  # [block, features]
    centred: Array  # [features, block]
    offsets: Array  # [block], the part of a distance that depends on the sample alone
    between: Array  # [block, block], squared distances


def blocked(rule: GainRule, states: State, feed: Feed) -> State:
    """One run after another, a block of samples at a time."""

    def advance(state: State, feed: Feed) -> State:
        run = _Run(rule, state, feed)
        gains = jax.eval_shape(run.gains, feed.begin, state.weights[:, 0], state.memory)
        weights, memory = run.moving_all() if gains.units is None else run.moving_few()
        return state.replace(
            weights=weights, memory=memory, step=state.step + feed.end - feed.begin
        )

    return each_run(advance, states, feed)


def _stewart(distances: Array, gain: Array, to_sample: Array, between: Array) -> Array:
    return (1 - gain) * (distances - gain * to_sample) + gain * between


def _product(a: Array, b: Array) -> Array:
    return jnp.matmul(a, b, precision="highest")


class _Run(NamedTuple):
    rule: GainRule
    state: State
    feed: Feed

    def gains(self, t: Array, distances: Array, memory: Any) -> Gains:
        rule, state, feed = self
        seen = unread_weights(state, state.weights.shape, state.step + t - feed.begin, memory)
        label = feed.sample(t)[1]
        return rule.bind(**feed.values(t)).full_gains(jnp.maximum(distances, 0), label, seen)

    def over_blocks(self, size: int, advance: Any, carry: Any) -> Any:
        feed, centre = self.feed, self.feed.centre[None]

        def one(index: Array, carry: Any) -> Any:
            begin = feed.begin + index * size
            x = pick(feed.X, jax.vmap(feed.rows)(begin + jnp.arange(size)))
            centred = x - centre
            # The barrier keeps the transpose out of the products, which are slower with it.
            across = lax.optimization_barrier(centred.T)
            gram = _product(centred, across)
            lengths = jnp.diagonal(gram)
            between = lengths[:, None] + lengths[None] - 2 * gram
            offsets = lengths + 2 * _product(centre, across)[0]
            count = jnp.minimum(size, feed.end - begin)
            return advance(_Block(begin, count, x, across, offsets, between), carry)

        return lax.fori_loop(0, -((feed.begin - feed.end) // size), one, carry)

    def moving_few(self) -> tuple[Array, Any]:
        """Moves go straight to the weights, and to those units' columns of the table."""
        centre = self.feed.centre

        def advance(block: _Block, carry: tuple[Array, Array, Any]) -> tuple[Array, Array, Any]:
            def step(t: Array, carry: tuple[Array, Array, Any, Array]) -> Any:
                weights, lengths, memory, table = carry
                distances = pick(table, t)
                gains = self.gains(block.begin + t, distances, memory)

                def move(weights: Array, lengths: Array, table: Array) -> tuple[Array, ...]:
                    for unit, gain in gains.moves():
                        weights = self.rule.move_one(weights, pick(block.x, t), unit, gain)
                        length = jnp.sum((pick(weights, unit) - centre) ** 2)
                        lengths = lax.dynamic_update_index_in_dim(lengths, length, unit, 0)
                        column = pick(table, slice(None), unit)
                        column = _stewart(
                            column, gain, pick(distances, unit), pick(block.between, t)
                        )
                        table = lax.dynamic_update_index_in_dim(table, column, unit, 1)
                    return weights, lengths, table

                weights, lengths, table = lax.cond(
                    gains.values.any(), move, lambda *same: same, weights, lengths, table
                )
                return weights, lengths, gains.memory, table

            def steps(carry: tuple[Array, Array, Any], products: Array) -> Any:
                table = block.offsets[:, None] + carry[1][None] - 2 * products.T
                return lax.fori_loop(0, block.length, step, (*carry, table))[:3]

            return xla.one_kernel(steps, carry, _product(carry[0], block.centred), in_place=True)

        weights = self.state.weights
        first = weights, jnp.sum((weights - centre[None]) ** 2, axis=1), self.state.memory
        weights, _, memory = self.over_blocks(32, advance, first)
        return weights, memory

    def moving_all(self) -> tuple[Array, Any]:
        """Moves go to the table alone. A third product then applies the whole block's gains."""
        features = self.state.weights.shape[1]
        size = 16 if features < 128 else 32 if features < 512 else 64
        centre = self.feed.centre[:, None]

        def advance(block: _Block, carry: tuple[Array, Any]) -> tuple[Array, Any]:
            def step(t: Array, carry: tuple[Array, Array, Any]) -> tuple[Array, Array, Any]:
                table, all_gains, memory = carry
                distances = pick(table, t)
                gains = self.gains(block.begin + t, distances, memory)
                between = pick(block.between, t)[:, None]
                table = _stewart(table, gains.values[None], distances[None], between)
                all_gains = lax.dynamic_update_index_in_dim(all_gains, gains.values, t, 0)
                return table, all_gains, gains.memory

            def discount(kept: Array, gains: Array) -> tuple[Array, Array]:
                return kept * (1 - gains), kept * gains

            def steps(weights: Array, memory: Any, products: Array) -> tuple[Array, Array, Any]:
                lengths = jnp.sum((weights - centre) ** 2, axis=0)
                table = block.offsets[:, None] + lengths[None] - 2 * products
                first = table, jnp.zeros_like(table), memory
                _, all_gains, memory = lax.fori_loop(0, block.length, step, first)
                # What is left of each sample's pull once the later steps have diluted it.
                _, shares = lax.scan(discount, jnp.ones_like(lengths), all_gains, reverse=True)
                return shares, shares.sum(axis=0), memory

            weights, memory = carry
            products = _product(block.x - centre.T, weights)
            shares, total, memory = xla.one_kernel(steps, weights, memory, products)
            pull = _product(block.centred, shares)
            return weights + (pull - total[None] * (weights - centre)), memory

        weights, memory = self.over_blocks(size, advance, (self.state.weights.T, self.state.memory))
        return weights.T, memory
