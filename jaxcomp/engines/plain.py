"""Engines that call `rule.update` and so take any rule."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxcomp.core import devices, xla
from jaxcomp.core.xla import LANES
from jaxcomp.engines.feed import Feed, each_run, run_axes
from jaxcomp.rules.base import Rule
from jaxcomp.state import State


def plain(rule: Rule, states: State, feed: Feed) -> State:
    """One run after another, a sample at a time."""

    def advance(state: State, feed: Feed) -> State:
        def step(t: Array, state: State) -> State:
            return rule.bind(**feed.values(t)).update(state, *feed.sample(t))

        return feed.loop(step, state)

    return each_run(advance, states, feed)


def stacked(rule: Rule, states: State, feed: Feed) -> State:
    """All runs at once under `vmap`. This is the engine for GPUs and TPUs."""

    features = states.weights.shape[-1]
    # A CPU is quickest on rows of four or more whole vectors, so zeros fill them out if they may.
    pads = xla.tuning() and vars(type(rule)).get("ignores_zeros")
    worth_it = feed.shared or features >= LANES
    spare = max(4 * LANES - features, -features % LANES) if pads and worth_it else 0

    def update(values: dict[str, Array], state: State, x: Array, label: Any) -> State:
        return rule.bind(**values).update(state, x, label)

    def step(t: Array, carry: tuple[State, Array]) -> tuple[State, Array]:
        (states, room), values, (x, label) = carry, feed.values(t), feed.sample(t)
        if spare:
            x = room = lax.dynamic_update_slice_in_dim(room, x, 0, axis=-1)
        samples = None if feed.shared else 0
        mapped = jax.vmap(update, (run_axes(values), 0, samples, samples))
        return mapped(values, states, x, label), room

    weights = jnp.pad(states.weights, ((0, 0), (0, 0), (0, spare)))
    room = jnp.zeros_like(weights[0, 0] if feed.shared else weights[:, 0])
    states, _ = feed.loop(step, (states.replace(weights=weights), room))
    return states.replace(weights=states.weights[..., :features])


def batch(rule: Rule, states: State, feed: Feed) -> State:
    """For a rule whose step is a pass over `feed.X`. An accelerator's chunks are one step long."""

    def step(feed: Feed, t: Array, state: State) -> State:
        bound: Any = rule.bind(**feed.values(t))
        if feed.weight is None:
            return bound.update(state, feed.X, feed.y)
        passed = bound.at(state).weighted_pass(state, feed.X, feed.weight)
        return passed.replace(step=state.step + 1)

    def advance(state: State, feed: Feed) -> State:
        return lax.fori_loop(feed.begin, feed.end, functools.partial(step, feed), state)

    if devices.on_cpu():
        return each_run(advance, states, feed)
    runs = jnp.arange(len(states.weights))
    return jax.vmap(lambda state, run: step(feed._replace(run=run), feed.begin, state))(
        states, runs
    )
