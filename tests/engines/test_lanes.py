"""Rewritten functions against the functions themselves."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import jaxcomp as jc
from jaxcomp.engines.lanes import Lanes, Parts, Unsupported, map_parts

UNITS = 7
D = np.array([3, -0.0, np.inf, 1, np.nan, 1, -2], np.float32)


def rewritten(function, width, d, i):
    """`function(d, i)` with `width` lanes, for a function whose results have no axis of units."""
    across = lambda name, value: jnp.full(width, getattr(jnp, name)(value))  # noqa: E731
    lanes = Lanes(UNITS, width, jnp.arange(width), across)
    dealt = jnp.pad(d, (0, -UNITS % width), constant_values=-99).reshape(-1, width)
    found = lanes.call(function, Parts(list(dealt), (UNITS,)), Parts([jnp.int32(i)]))
    return map_parts(lambda p: np.reshape([np.ravel(x)[-1] for x in p.items], p.shape), found)


@pytest.mark.parametrize("width", [1, 2, 8])
@pytest.mark.parametrize(
    "function",
    [
        lambda d, i: (jc.nearest(d), jc.two_nearest(d), jc.two_nearest(jnp.abs(d))),
        lambda d, i: (d[i], d[i - 9], d[4], d[-1], d[1:3], (d > 0)[i], 1 / d[1]),
        lambda d, i: (d[jnp.stack([i, 0, 9 * i])], jnp.take(d, jnp.stack([i, 9 * i]))),
        lambda d, i: (
            (d > 0).sum(),
            (d < -9).any(),
            (d != 5).all(),
            d.max(),
            jnp.nansum(jnp.minimum(d, 4)),
        ),
        lambda d, i: jnp.stack([d, -d], axis=1).T[:, i],
        lambda d, i: jnp.where(d < 5, d * np.arange(2 * UNITS).reshape(2, -1), 0).sum(axis=1),
        lambda d, i: jnp.concatenate([d[:2], jnp.arange(3.0)])[::-1].reshape(5, 1)[i, 0],
    ],
)
def test_a_rewritten_function_gives_the_same_values(function, width):
    got, wanted = rewritten(function, width, D, 3), function(jnp.asarray(D), jnp.int32(3))
    for one, other in zip(jax.tree.leaves(got), jax.tree.leaves(wanted), strict=True):
        np.testing.assert_array_equal(one, other, strict=True)


@pytest.mark.parametrize(
    ("function", "why"),
    [
        (lambda d, i: jnp.sort(d), "uses sort"),
        (lambda d, i: d % 4, "remainder"),
        (lambda d, i: d[::-1], "from one unit to another"),
        (lambda d, i: jnp.roll(d, 1), "from one unit to another"),
        (lambda d, i: d[:, None] < d[None], "two axes of units"),
        (lambda d, i: d[(d > 0).astype(int)], "more than a few"),
        (lambda d, i: lax.dynamic_slice(d, [i], [2]), "moving slice"),
        (lambda d, i: jax.debug.print("{}", i), "uses debug"),
    ],
)
def test_what_cannot_be_rewritten_is_refused(function, why):
    with pytest.raises(Unsupported, match=why):
        rewritten(function, 4, D, 3)
