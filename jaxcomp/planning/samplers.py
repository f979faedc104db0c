"""Endless synthetic data, which may change with time."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxcomp.core import compiling
from jaxcomp.core.editions import Edition

#: No run has these seeds. Their draws stand in for a table: in starts, in curves, and in sums.
FOR_STARTS, FOR_CURVES, FOR_MOMENTS = 2**32 - 1, 2**32 - 2, 2**32 - 3


@dataclasses.dataclass(frozen=True)
class drifting:
    """A sampler that changes with time, to pass as X to `train` or `sweep`.

    Runs start from draws at step 0, and each checkpoint's curves are on draws at its own step.

    Args:
        function: `(key, step) -> x` or `(key, step) -> (x, label)`, written in JAX.

    Examples:
        >>> moving = jc.drifting(lambda key, step: step / 20 + 0.1 * jax.random.normal(key, (2,)))
        >>> run = jc.train(jc.WTA(0.5), moving, units=1, steps=200)
        >>> run.state.weights.round().tolist()  # The unit has followed the cloud from 0 to 10.
        [[10.0, 10.0]]
    """

    function: Callable[[Array, Array], Any]

    def __call__(self, key: Array, step: Array) -> Any:
        return self.function(key, step)


class Sampler(Edition):
    """A user's sampler as it is now. A later change to a variable that it reads does not reach it.

    Attributes:
        second_moments: `[features, features]`, the exact `<x x^T>` if the sampler states it.
    """

    def __init__(self, given: Callable[..., Any]) -> None:
        self.drifts = isinstance(given, drifting)
        self.second_moments = getattr(given, "second_moments", None)

        def pair(key: Array, step: Array) -> tuple[Array, Any]:
            drawn = given(key, step) if self.drifts else given(key)
            x, label = drawn if isinstance(drawn, tuple) else (drawn, None)
            return jnp.asarray(x, float), label

        examples = jax.eval_shape(lambda: (jax.random.key(0), jnp.zeros((), int)))
        super().__init__(pair, *examples)
        traced, shapes = jax.make_jaxpr(pair, return_shape=True)(*examples)
        constants = [c if isinstance(c, Array) else np.array(c) for c in traced.consts]
        copied = traced.replace(jaxpr=traced.jaxpr, consts=constants)

        def frozen(key: Array, step: Array) -> tuple[Array, Any]:
            results = jax.core.eval_jaxpr(copied.jaxpr, copied.consts, key, step)
            return jax.tree.unflatten(jax.tree.structure(shapes), results)

        self.function = frozen

    def table(self, seed: int, count: int, step: int = 0, first: int = 0) -> tuple[Array, Any]:
        """`[count, features]` draws at one step, from the seed's `first` on, and their labels."""
        X, y = draw(
            self, np.array([seed], np.uint32), first + np.arange(count), np.full(count, step), None
        )
        return X, y


@functools.partial(compiling.bounded_jit, static_argnums=0)
def draw(sampler: Sampler, seeds: Array, numbers: Array, steps: Array, classes: Any) -> Any:
    """Each seed's numbered draws at those steps, as `[draws * seeds, features]`, and their labels.

    Given `classes`, a label is its index among them, or -1.
    """

    def one(seed: Array, number: Array, step: Array) -> tuple[Array, Any]:
        return sampler.function(jax.random.fold_in(jax.random.key(seed), number), step)

    drawn = jax.vmap(jax.vmap(one, (0, None, None)), (None, 0, 0))(seeds, numbers, steps)
    X, y = jax.tree.map(lambda values: values.reshape(-1, *values.shape[2:]), drawn)
    if classes is None:
        return X, y
    matches = y[:, None] == classes[None]
    return X, jnp.where(matches.any(axis=1), matches.argmax(axis=1), -1).astype(jnp.int32)
