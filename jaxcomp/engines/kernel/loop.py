"""The kernel: a run's weights stay in registers while it makes all of a chunk's steps."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxcomp.core import devices
from jaxcomp.core.distances import by_feature
from jaxcomp.engines.feed import Feed, advanced, for_every_unit
from jaxcomp.engines.kernel.layout import BLOCK, WARP, Layout, best_layout
from jaxcomp.engines.lanes import Lanes, Parts, map_parts
from jaxcomp.engines.shared import Shared
from jaxcomp.rules.prototype import GainRule
from jaxcomp.state import State

#: `[units held][features held]`, a thread's weights.
Weights = list[list[Array]]


class _Own(NamedTuple):
    """What each thread is given of its run. Every array is in `Parts`.

    Attributes:
        state: Its weights are in the shape that a thread holds.
        order, settings: The run's column in each of the feed's tables.
    """

    rule: Any
    state: Any
    order: Any
    settings: dict[str, Any]


class _Sample(NamedTuple):
    """A step's inputs, which are read a step ahead so that no thread waits for memory."""

    row: Array
    x: list[Array]
    label: Any
    values: dict[str, Array]


def kernel(rule: GainRule, states: State, feed: Feed) -> State:
    """All runs at once, each in a few threads of a GPU. A CPU runs it in Pallas's interpreter."""
    runs, units, features = states.weights.shape
    layout = best_layout(units, features, runs, states.weights.dtype)
    assert layout is not None

    def deal(tree: Any) -> Any:
        return jax.tree.map(lambda leaf: layout.deal(_stored(jnp.asarray(leaf))), tree)

    own = _Own(
        deal(jax.tree.map(lambda leaf: jnp.broadcast_to(leaf, (runs, *jnp.shape(leaf))), rule)),
        deal(states.replace(weights=None)).replace(weights=layout.deal_weights(states.weights)),
        deal(feed.order.columns(runs)),
        {name: deal(table.columns(runs)) for name, table in feed.settings.items()},
    )
    tables = Feed(
        X=feed.X,
        y=None if feed.y is None else feed.y[:, None],
        order=Shared(feed.order.table),
        settings={name: Shared(jnp.atleast_2d(s.table)) for name, s in feed.settings.items()},
        center=None,
        begin=jnp.asarray(feed.begin, jnp.int32)[None],
        end=jnp.asarray(feed.end, jnp.int32)[None],
    )
    threads, like = _threads(), own._replace(rule=rule, state=states, order=np.int32(0))
    inputs, structure = jax.tree.flatten((own, tables, np.arange(BLOCK, dtype=np.int32)))
    results = own.state.weights, own.state.memory

    def body(block: Array, *refs: Any) -> None:
        held, tables, number = jax.tree.unflatten(structure, refs[: len(inputs)])
        held = map_parts(functools.partial(_load, block), held)
        held = held._replace(
            rule=map_parts(_as_type_of, held.rule, like.rule),
            state=map_parts(_as_type_of, held.state, like.state),
        )
        learned = _Run(threads, layout, held, tables, number[...]).train()
        for ref, parts in zip(refs[len(inputs) :], _each_parts(learned), strict=True):
            for index, item in enumerate(parts.items):
                ref[index, block] = threads.own(_stored(item))

    shapes = [jax.ShapeDtypeStruct(a.shape, a.dtype) for a in jax.tree.leaves(results)]
    outputs = threads.launch(body, shapes, layout.blocks(runs))(*inputs)
    weights, memory = jax.tree.unflatten(jax.tree.structure(results), outputs)
    memory = map_parts(
        lambda parts, old: layout.gather(parts, runs).astype(old.dtype), memory, states.memory
    )
    return advanced(states, feed, layout.gather_weights(weights, runs), memory)


@dataclasses.dataclass
class _Run:
    """One thread's part in a run. `tables` is the feed, with references to memory for arrays."""

    threads: Any
    layout: Layout
    own: _Own
    tables: Feed
    number: Array

    def __post_init__(self) -> None:
        layout = self.layout
        self.begin, self.end = self.tables.begin[0], self.tables.end[0]
        self.first_feature = self.number & (layout.feature_lanes - 1)
        place = (self.number & (layout.threads - 1)) >> layout.feature_lanes.bit_length() - 1
        across = functools.partial(
            self.threads.across, begin=layout.feature_lanes, end=layout.threads
        )
        self.lanes = Lanes(
            layout.units, layout.unit_lanes, place, across, special=self.threads.special
        )

    def train(self) -> tuple[Parts, Any]:
        """The weights and the memory after the feed's steps."""
        units, features = self.layout.held
        items = self.own.state.weights.items
        weights = [items[unit * features : (unit + 1) * features] for unit in range(units)]
        now = self._sample(self.begin, self._row(self.begin))
        first = weights, self.own.state.memory, now, self._row(self.begin + 1)
        weights, memory, *_ = lax.fori_loop(self.begin, self.end, self._step, first)
        return Parts([w for unit in weights for w in unit], self.layout.held), memory

    def _step(self, t: Array, carry: tuple[Weights, Any, _Sample, Array]) -> Any:
        (weights, memory, now, next_row), (rule, state, *_) = carry, self.own
        layout, lanes = self.layout, self.lanes
        squares = [by_feature(now.x, unit, rule.gaps) for unit in weights]
        distances = [self.threads.across("sum", s, 1, layout.feature_lanes) for s in squares]
        ahead = self._sample(t + 1, next_row), self._row(t + 2)

        bound = rule.bind(**{name: Parts([value]) for name, value in now.values.items()})
        step = state.step.map(lambda step: step + (t - self.begin).astype(step.dtype))
        seen = state.replace(weights=None, step=step, memory=memory)
        label = None if now.label is None else Parts([now.label])
        gains = lanes.gains(bound, Parts(distances, (layout.units,)), label, seen, layout.features)
        table = lanes.call(functools.partial(for_every_unit, units=layout.units), gains).items

        # Skipping the units that stay pays only where a warp holds few runs.
        skips = gains.units is not None and layout.threads >= WARP // 2
        unless_zero = self._unless_zero if skips else lambda gains, move, value: move(value)

        def move_all(weights: Weights) -> Weights:
            # Reading x again keeps the compiler from saving each `x - w` in a register.
            x = self._features(now.row)

            def move(gain: Array, unit: list[Array]) -> list[Array]:
                return [rule.moved(w, value, gain) for w, value in zip(unit, x, strict=True)]

            pairs = zip(table, weights, strict=True)
            return [unless_zero([g], functools.partial(move, g), unit) for g, unit in pairs]

        weights = unless_zero(gains.values.items, move_all, weights)
        return weights, jax.tree.map(self.threads.own, gains.memory), *ahead

    def _unless_zero(self, gains: list[Array], move: Callable[[Any], Any], weights: Any) -> Any:
        moving = functools.reduce(jnp.logical_or, [gain != 0 for gain in gains])
        return lax.cond(self.threads.anywhere(moving), move, lambda same: same, weights)

    def _sample(self, t: Array, row: Array) -> _Sample:
        tables = self.tables
        label = None if tables.y is None else self.threads.read(tables.y, row, 0, [0])[0]
        values = {
            n: self._at(t, table, self.own.settings[n]) for n, table in tables.settings.items()
        }
        return _Sample(row, self._features(row), label, values)

    def _row(self, t: Array) -> Array:
        return self._at(t, self.tables.order, self.own.order)

    def _at(self, t: Array, shared: Shared, column: Parts) -> Array:
        step = jnp.minimum(t, shared.table.shape[0] - 1)
        return self.threads.read(shared.table, step, column.items[0], [0])[0]

    def _features(self, row: Array) -> list[Array]:
        """The thread's own features of a row, and a 0 if it has one too few."""
        features, lanes, first = self.layout.features, self.layout.feature_lanes, self.first_feature
        whole = features - features % lanes
        x = self.threads.read(self.tables.X, row, first, range(0, whole, lanes))
        if whole < features:
            (last,) = self.threads.read(
                self.tables.X, row, jnp.minimum(first + whole, features - 1), [0]
            )
            x.append(jnp.where(first + whole < features, last, 0))
        return x


def _threads() -> Any:
    # Pallas is slow to import, and most programs never need it.
    if devices.on_cpu():
        from jaxcomp.engines.kernel.threads import Threads

        return Threads()
    from jaxcomp.engines.kernel.mosaic import MosaicThreads

    return MosaicThreads()


def _stored(value: Array) -> Array:
    """Memory holds booleans as integers."""
    return value.astype(jnp.int32) if value.dtype == np.bool_ else value


def _as_type_of(parts: Parts, like: Any) -> Parts:
    return parts.map(lambda item: item != 0) if jnp.result_type(like) == np.bool_ else parts


def _load(block: Array, parts: Any) -> Parts:
    return Parts([parts.items[index, block] for index in range(parts.items.shape[0])], parts.shape)


def _each_parts(tree: Any) -> list[Parts]:
    return jax.tree.leaves(tree, is_leaf=lambda node: isinstance(node, Parts))
