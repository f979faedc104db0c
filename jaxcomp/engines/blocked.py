"""The exact online result at the speed of a matrix product, for many features.

Two products give the squared distances from a block of samples to every unit, and between the
samples. When a unit moves by gain g towards sample t, its squared distance to any other sample u
follows from Stewart's theorem, so the steps of the block need no further pass over the weights:

    D[u] <- (1 - g) (D[u] - g D[t]) + g |x_t - x_u|^2

Products lose digits that direct differences keep. So each step bounds that loss, and works out
directly any distance on which it could have changed the choice of units.
"""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxcomp.core import algebra, xla
from jaxcomp.core.distances import least_and_most, measure, squares
from jaxcomp.core.xla import pick, put
from jaxcomp.engines import selects
from jaxcomp.engines.blocks import Block, over_blocks, settled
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
from jaxcomp.rules.prototype import GainRule, Gains
from jaxcomp.state import State

#: The bound on a cosine's error is that of the worst unit, so it needs less of a margin.
_COSINE_MARGIN = 250
#: With more units, selects would save `ganged` too little to be worth compiling.
_MOST_SELECTED = 32
#: Divided by any less, the squares of the largest values that are allowed could overflow.
_FAINTEST = 1e-4


def stewart(distances: Array, gain: Array, to_sample: Array, between: Array) -> Array:
    """A unit's squared distances to some points, once it has moved by `gain` towards a sample."""
    return (1 - gain) * (distances - gain * to_sample) + gain * between


def blocked(rule: GainRule, states: State, feed: Feed) -> State:
    """One run after another, a block of samples at a time."""
    return each_run(functools.partial(one_run, rule), states, feed)


def one_run(rule: GainRule, state: State, feed: Feed) -> State:
    """`blocked`, for a feed that speaks for one run."""
    feed = _centered(rule, feed)
    # Outside a kernel, XLA would copy all the weights to move one unit.
    if not (xla.tuning() and moves_few(rule, state, feed)):
        return advanced(state, feed, *_moving_all(rule, state, feed))
    weights, memory = _moving_few(rule, state, feed, state.weights.T, state.memory)
    return advanced(state, feed, weights.T, memory)


def ganged(rule: GainRule, states: State, feed: Feed) -> State:
    """All runs at once, if they share their samples and move few units. One product serves all."""
    first = states.weights.T, runs_last(states.memory)
    weights, memory = _moving_few(rule, states, _centered(rule, feed), *first)
    return advanced(states, feed, weights.T, runs_first(memory))


def _centered(rule: GainRule, feed: Feed) -> Feed:
    """Angles are measured at the origin."""
    return feed if rule.is_euclidean else feed._replace(center=jnp.zeros_like(feed.center))


class _Row(NamedTuple):
    """What the products say of a block's sample t and of the units as they now are."""

    block: Block
    t: Array
    squares: Array  # [units, ...], squared distances
    norms: Any  # [units, ...], squared distances from the center
    furthest: Array


class _Few(NamedTuple):
    """A block's progress, for a rule that moves few units. Several runs make a last axis."""

    weights: Array  # [features, units, ...]
    norms: Array  # [units, ...], squared distances from the center
    table: Array  # [block, units, ...], squared distances from the block's samples
    furthest: Array  # [...], the largest squared length worked with so far


def _moving_few(
    rule: GainRule, state: State, feed: Feed, weights: Array, memory: Any
) -> tuple[Array, Any]:
    """Moves go straight to the `[features, units, ...]` weights, and to the table's columns."""
    features, units, *runs = weights.shape
    every, find_gains = slice(None), selects.finder(rule, state, feed, _MOST_SELECTED)

    def for_runs(vector: Array) -> Array:
        return vector[:, None] if runs else vector

    def norms_of(weights: Array, *unit: Array) -> Array:
        return squares(feed.center, lambda f: pick(weights, f, *unit))

    def move(block: Block, t: Array, distances: Array, unit: Array, gain: Array, now: _Few) -> _Few:
        stored = functools.partial(xla.in_memory, never=t < 0)
        w, x = pick(now.weights, every, unit), for_runs(pick(block.x, t))
        distance = pick(distances, unit)
        if runs:
            gain = stored(gain)
            weights = put(now.weights, rule.moved(w, x, gain[None]), unit, 1)
            norms = xla.repeat_if(
                t >= 0, 1, lambda _, n: put(n, norms_of(weights, unit), unit), now.norms
            )
        else:  # A column is slow to read, so it is read just once.
            w = stored(rule.moved(stored(w), x, gain))
            weights = put(now.weights, w, unit, 1)
            norms = put(now.norms, jnp.sum((w - feed.center) ** 2), unit)
        between = for_runs(stored(block.between(t)) if runs else block.between(t))
        column = stewart(pick(now.table, every, unit), gain[None], distance[None], between)
        furthest = jnp.where(gain != 0, jnp.maximum(now.furthest, distance), now.furthest)
        return _Few(weights, norms, put(now.table, column, unit, 1), furthest)

    def step(block: Block, t: Array, carry: tuple[_Few, Any]) -> tuple[_Few, Any]:
        now, memory = carry
        now = now._replace(furthest=jnp.maximum(now.furthest, pick(block.norms, t)))
        distances, gains = _sure_gains(
            rule,
            lambda d: find_gains(block.begin + t, d, memory),
            _Row(block, t, pick(now.table, t)[:units], now.norms[:units], now.furthest),
            lambda flat: pick(now.weights.reshape(features, -1), every, flat),
        )
        moving = functools.partial(move, block, t, distances)
        if runs:
            return over_chosen(gains, units, moving, now), gains.memory

        def move_one(index: Array, now: _Few) -> _Few:
            return moving(pick(gains.units, index), pick(gains.values, index), now)

        return xla.repeat_if(gains.values.any(), len(gains.units), move_one, now), gains.memory

    def advance(block: Block, carry: tuple[Array, Array, Any]) -> Any:
        def steps(weights: Array, norms: Array, memory: Any, products: Array) -> Any:
            table = block.table(norms.ravel(), products).reshape(-1, *norms.shape)
            first = _Few(weights, norms, table, jnp.full(runs, block.norms[0]))
            last, memory = xla.fori(
                0, block.length, functools.partial(step, block), (first, memory)
            )
            return last.weights, last.norms, memory

        products = xla.product(block.centered, carry[0].reshape(features, -1))
        return xla.one_kernel(steps, *carry, products, in_place=True)

    spare = math.ceil((xla.staggered(weights[0].size) - weights[0].size) / math.prod(runs))
    weights = jnp.pad(weights, [(0, 0), (0, spare)] + [(0, 0)] * len(runs))
    size = 16 if runs else 32
    weights, _, memory = over_blocks(feed, size, advance, (weights, norms_of(weights), memory))
    return weights[:, :units], memory


class _Mixtures(NamedTuple):
    """Each unit as a mixture of what it was when a block began and of the block's samples.

    Stewart's theorem is linear, so a unit's squared distances are such a mixture, less a constant.
    A move dilutes every share alike, so it need only change `scale`, which multiplies the others.
    """

    table: Array  # [block, units], the squared distances from the samples, as the block began
    shares: Array  # [block, units], those of the samples so far
    constant: Array  # [units]
    scale: Array  # [units]

    def squares(self, t: Array, between: Array) -> Array:
        """`[units]` squared distances from sample t, given its `[block]` ones to the samples."""
        mixed = algebra.sum_over_rows(jnp.multiply, between, self.shares)
        return self.scale * (pick(self.table, t) + mixed - self.constant)

    def moved(self, t: Array, gains: Array, squares: Array) -> Self:
        """The mixtures once the units, at those squared distances, have moved towards sample t."""
        scale = xla.in_memory(self.scale * (1 - gains), never=t < 0)
        faint = least_and_most(jnp.abs(scale))[0] < _FAINTEST
        now = xla.only_if(faint, _Mixtures.rescaled, self._replace(scale=scale))
        share = xla.in_memory(gains / now.scale, never=t < 0)
        constant = now.constant + share * (1 - gains) * squares
        return now._replace(shares=put(now.shares, share, t), constant=constant)

    def rescaled(self) -> Self:
        """The same mixtures, with a scale of 1."""
        table, shares = (part * self.scale[None] for part in self[:2])
        return type(self)(table, shares, self.constant * self.scale, jnp.ones_like(self.scale))


class _All(NamedTuple):
    """A block's progress, when every unit gets a gain. The weights stay as they began."""

    units: _Mixtures
    norms: Any  # [units], their squared lengths, which only "cosine" needs
    furthest: Array  # The largest squared length worked with so far.
    memory: Any


def _moving_all(rule: GainRule, state: State, feed: Feed) -> tuple[Array, Any]:
    """Moves go to the mixtures alone. A third product then applies the whole block's."""
    (units, features), center = state.weights.shape, feed.center

    def step(block: Block, weights: Array, t: Array, now: _All) -> _All:
        def unit_now(unit: Array) -> Array:
            first, scale = pick(weights, slice(None), unit), pick(now.units.scale, unit)

            def add(earlier: Array, w: Array) -> Array:
                share = scale * pick(now.units.shares, earlier, unit)
                return w + share * (pick(block.x, earlier) - first)

            return xla.fori(0, t, add, first)

        stored = functools.partial(xla.in_memory, never=t < 0)
        furthest = jnp.maximum(now.furthest, pick(block.norms, t))
        distances, found = _sure_gains(
            rule,
            lambda d: gains_at(rule, state, feed, block.begin + t, d, now.memory),
            _Row(block, t, now.units.squares(t, stored(block.between(t))), now.norms, furthest),
            unit_now,
        )
        gains = for_every_unit(found, units)
        norms = jax.tree.map(
            lambda n: stewart(n, gains, distances, pick(block.norms, t)), now.norms
        )
        return _All(now.units.moved(t, gains, distances), norms, furthest, found.memory)

    def advance(block: Block, carry: tuple[Array, Any]) -> tuple[Array, Any]:
        def steps(weights: Array, memory: Any, products: Array) -> tuple[Any, ...]:
            def add(feature: Array, norms: Array) -> Array:
                return norms + (pick(weights, feature) - pick(center, feature)) ** 2

            none = jnp.zeros(units, weights.dtype)
            norms = lax.fori_loop(0, features, add, none, unroll=8)
            pure = _Mixtures(block.table(norms, products), jnp.zeros_like(products), none, none + 1)
            first = _All(pure, None if rule.is_euclidean else norms, block.norms[0], memory)
            last = xla.fori(0, block.length, functools.partial(step, block, weights), first)
            shares, scale = last.units.shares, last.units.scale
            return shares, scale, scale * algebra.sum_over_rows(jnp.positive, shares), last.memory

        weights, memory = carry
        products = xla.product(block.centered, weights)
        shares, scale, total, memory = xla.one_kernel(
            steps, weights, memory, products, in_place=True
        )
        # Scaling the shares inside the kernel is up to a fifth slower at some shapes, on Zen 1.
        pull = xla.product(block.across, shares * scale[None])
        return weights + (pull - total[None] * (weights - center[:, None])), memory

    size = 16 if features < 128 else 32
    weights, memory = over_blocks(feed, size, advance, (state.weights.T, state.memory))
    return weights.T, memory


def _sure_gains(
    rule: GainRule,
    gains_of: Callable[[Array], Gains],
    row: _Row,
    unit_now: Callable[[Array], Array],
) -> tuple[Array, Gains]:
    """The squared distances, and the gains of the units that direct differences would choose."""
    block, t, squares = row.block, row.t, row.squares.clip(0)

    def directly(unit: Array) -> Array:
        return measure(rule.distance, pick(block.x, t), unit_now(unit)[None], gaps=False)[0]

    if rule.is_euclidean:
        error = functools.partial(block.error, t, furthest=row.furthest)
        return settled(gains_of, squares, error, directly)
    distances, bound = block.cosines(t, squares, row.norms, row.furthest)
    return squares, settled(gains_of, distances, lambda d: bound + 0 * d, directly, _COSINE_MARGIN)[
        1
    ]
