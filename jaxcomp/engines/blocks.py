"""A block of samples, and how far the distances that products give for it can be trusted."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxcomp.core import xla
from jaxcomp.core.distances import inverse_lengths, least_and_most, nearest
from jaxcomp.core.winner_search import rounding
from jaxcomp.core.xla import pick, put
from jaxcomp.engines.feed import Feed
from jaxcomp.rules.prototype import Gains

#: A distance is worked out directly unless it is this many times its possible error.
MARGIN = 1000


class Block(NamedTuple):
    """The samples of `length` steps from `begin` on, padded to a fixed size."""

    begin: Array
    length: Any
    x: Array  # [block, features]
    centered: Array  # [block, features]
    across: Array  # [features, block], the same
    norms: Array  # [block], their squared lengths
    offsets: Array  # [block], the part of a distance to a unit that depends on the sample alone
    gram: Array  # [block, block], their products
    center: Array  # The length of the point that they are centered on.

    def between(self, t: Array) -> Array:
        """`[block]`, the squared distance from sample t to each sample."""
        return self.norms + pick(self.norms, t) - 2 * pick(self.gram, t)

    def table(self, norms: Array, products: Array) -> Array:
        """`[block, units]` squared distances, from the units' own about the center."""
        return self.offsets[:, None] + norms[None] - 2 * products

    def error(self, t: Array, distance: Array, furthest: Array) -> Array:
        """A bound on the error of a squared distance of about this size from sample t.

        `furthest` is the largest squared length that the block's steps have worked with so far.
        """
        length, reach = jnp.sqrt(pick(self.norms, t)), jnp.sqrt(distance)
        scale = (length + reach) * (jnp.sqrt(furthest) + reach + self.center)
        return rounding(self.x.shape[1], self.x.dtype) * scale

    def cosines(
        self, t: Array, squares: Array, norms: Array, furthest: Array
    ) -> tuple[Array, Array]:
        """The "cosine" distances of sample t, and a bound on the error of any of them.

        They follow from its squared distances to the units and from the units' squared lengths.
        The block must be centered on the origin.
        """
        own = pick(self.norms, t)
        inverses = inverse_lengths(own) * inverse_lengths(norms)
        distances = xla.in_memory((2 + (squares - own - norms) * inverses).clip(0), never=t < 0)
        least, most = least_and_most(norms)
        shortest = jnp.sqrt(own * least.clip(0)).clip(jnp.finfo(own.dtype).tiny)
        return distances, self.error(t, own + most, jnp.maximum(furthest, most)) / shortest


class Doubt(NamedTuple):
    """The distances on which a step's choice of units rests, and their possible errors."""

    distances: list[Array]
    errors: list[Array]
    margin: float

    def arises(self, distances: Array) -> Array:
        """Whether rounding could have changed the choice, given `[units, ...]` distances."""

        def close(some: Array) -> list[Array]:
            return [
                (jnp.abs(some - d) <= 2 * e).astype(jnp.int32)
                for d, e in zip(*self[:2], strict=True)
            ]

        def add(unit: Array, counts: list[Array]) -> list[Array]:
            return list(map(jnp.add, counts, close(pick(distances, unit)), strict=True))

        if distances.ndim == 1:  # XLA vectorises these sums only if their terms are stored.
            counts = [
                xla.in_memory(each, never=self.errors[0] < 0).sum() for each in close(distances)
            ]
        else:  # A loop down the units keeps the runs in the vector lanes, as a sum would not.
            counts = lax.fori_loop(1, len(distances), add, close(distances[0]), unroll=7)
        doubts = [
            (n > 1) | (d < self.margin * e) for n, d, e in zip(counts, *self[:2], strict=True)
        ]
        return functools.reduce(jnp.logical_or, doubts).any()

    def settle(self, distances: Array, directly: Callable[[Array], Array]) -> Array:
        """The distances, with each that is in doubt worked out `directly` from its flat index."""
        close = [
            (jnp.abs(distances - d[None]) <= 2 * e[None]) | (distances < self.margin * e[None])
            for d, e in zip(*self[:2], strict=True)
        ]
        doubtful = jnp.stack(close).any(axis=0).ravel()
        settled = xla.where_true(doubtful, lambda n, d: put(d, directly(n), n), distances.ravel())
        return settled.reshape(distances.shape)


def settled(
    gains_of: Callable[[Array], Gains],
    distances: Array,
    error: Callable[[Array], Array],
    directly: Callable[[Array], Array],
    margin: float = MARGIN,
) -> tuple[Array, Gains]:
    """The distances and the gains, once any distance in doubt has been worked out directly.

    A distance is in doubt if its `error` could change the choice of units, or is over `1 / margin`
    of it.
    """

    def attempt(carry: tuple[Array, Gains, Array]) -> tuple[Array, Gains, Array]:
        distances, _, left = carry
        gains, runs = gains_of(distances), distances[0].size
        units = [nearest(distances)] if gains.units is None else gains.units
        places = [u * runs + jnp.arange(runs).reshape(u.shape) for u in units]
        chosen = [pick(distances.ravel(), place) for place in places]
        doubt = Doubt(chosen, list(map(error, chosen)), margin)
        again = (left > 1) & doubt.arises(distances)
        settle = functools.partial(doubt.settle, directly=directly)
        return xla.only_if(again, settle, distances), gains, again.astype(jnp.int32)

    # A loop of one or two attempts, so that the gains are compiled only once.
    blank = jax.tree.map(jnp.zeros_like, jax.eval_shape(gains_of, distances))
    return xla.while_loop(lambda c: c[2] > 0, attempt, (distances, blank, jnp.int32(2)))[:2]


def over_blocks(feed: Feed, size: int, advance: Callable[[Block, Any], Any], carry: Any) -> Any:
    """Fold `advance` over a feed's steps, `size` at a time."""

    def gather(begin: Array) -> tuple[Any, ...]:
        def copy(t: Array, x: Array) -> Array:
            return put(x, feed.sample(begin + t)[0], t)

        x = xla.fori(0, size, copy, jnp.zeros((size, len(feed.center)), feed.X.dtype))
        centered = x - feed.center[None]
        offsets = jnp.sum(centered * (x + feed.center[None]), axis=1)
        across, gram = xla.in_memory(centered.T, never=begin < 0), None
        if size == 16 and xla.tuning():  # So small a product costs less than a call to a library.
            gram = xla.total(len(across), lambda f: jnp.outer(pick(across, f), pick(across, f)))
        return x, centered, across, jnp.sum(centered**2, axis=1), offsets, gram

    def one(index: Array, carry: Any) -> Any:
        begin = feed.begin + index * size
        x, centered, across, norms, offsets, gram = xla.one_kernel(gather, begin)
        length = jnp.minimum(size, feed.end - begin)
        gram = xla.product(centered, across) if gram is None else gram
        return advance(
            Block(begin, length, x, centered, across, norms, offsets, gram, center), carry
        )

    center = jnp.linalg.norm(feed.center)
    return lax.fori_loop(0, -((feed.begin - feed.end) // size), one, carry)
