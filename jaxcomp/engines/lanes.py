"""Rewriting a rule's traced gains as arithmetic on single numbers, with no indexing left.

A vector lane of a CPU and a thread of a GPU are both quick at arithmetic on their own numbers, and
slow at look-ups. So each array is taken apart into its elements, a look-up becomes a chain of
selects, and a change of shape happens while tracing. On a GPU several lanes may share one run. Each
then holds every `width`-th unit, and they meet only to reduce a value.
"""

import dataclasses
import functools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.extend.core import Jaxpr, JaxprEqn, Literal

from jaxcomp.core import compiling, xla
from jaxcomp.core.distances import SEARCH, Leaders, sort_keys
from jaxcomp.rules.prototype import GainRule, Gains
from jaxcomp.state import State

#: Past this many elements in one array, the rewritten program would compile too slowly.
_MOST_ITEMS = 512

ELEMENTWISE = frozenset(
    """abs add and atan2 bitcast_convert_type ceil clamp convert_element_type cos div eq erf exp
    exp2 expm1 floor ge gt integer_pow is_finite le log log1p logistic lt max min mul ne neg not or
    pow rem round rsqrt select_n sign sin sqrt square sub tanh xor""".split()  # noqa: SIM905
)

#: What each primitive that only moves elements about does to NumPy arrays.
_REARRANGING: dict[str, Callable[..., Sequence[np.ndarray]]] = {
    "broadcast_in_dim": lambda a, shape, broadcast_dimensions, **_: [
        np.broadcast_to(
            np.expand_dims(a, [n for n in range(len(shape)) if n not in broadcast_dimensions]),
            shape,
        )
    ],
    "concatenate": lambda *arrays, dimension: [np.concatenate(arrays, dimension)],
    "reshape": lambda a, new_sizes, dimensions, **_: [
        a.transpose(dimensions or range(a.ndim)).reshape(new_sizes)
    ],
    "rev": lambda a, dimensions: [np.flip(a, dimensions)],
    "slice": lambda a, start_indices, limit_indices, strides: [
        a[tuple(map(slice, start_indices, limit_indices, strides or [1] * a.ndim, strict=True))]
    ],
    "split": lambda a, sizes, axis: np.split(a, np.cumsum(sizes)[:-1], axis),
    "squeeze": lambda a, dimensions: [a.squeeze(dimensions)],
    "stack": lambda *arrays, axis: [np.stack(arrays, axis)],
    "transpose": lambda a, permutation: [a.transpose(permutation)],
    "unstack": lambda a, axis: list(np.moveaxis(a, axis, 0)),
}

_REDUCING = {"min": "min", "max": "max", "sum": "sum", "and": "min", "or": "max"}
COMBINE: dict[str, Callable[[Array, Array], Array]] = {
    "min": jnp.minimum,
    "max": jnp.maximum,
    "sum": jnp.add,
}


class Unsupported(Exception):
    """A function does something that cannot be rewritten, such as sorting."""


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Parts:
    """An array of `shape`, taken apart. Each of its `items` has a number for each lane."""

    items: Sequence[Array] | Array
    shape: tuple[int, ...] = dataclasses.field(default=(), metadata={"static": True})

    def map(self, change: Callable[[Array], Array]) -> Self:
        """The same array with each item changed."""
        return dataclasses.replace(self, items=list(map(change, self.items)))


def map_parts(function: Callable[..., Any], *trees: Any) -> Any:
    """`jax.tree.map` that takes each `Parts` whole."""
    return jax.tree.map(function, *trees, is_leaf=lambda node: isinstance(node, Parts))


@dataclasses.dataclass(frozen=True)
class Lanes:
    """How a run's arrays lie in its lanes.

    Attributes:
        units: An axis of this length is dealt out over the lanes. Any other is held by each.
        width: How many lanes share that axis. Item i of lane j is then unit `i * width + j`.
        place: Each lane's j.
        across: Given "min", "max" or "sum" and each lane's value, the result in all of them.
        stored: Has a result stored, for a compiler that would work it out again for each use.
        special: Functions that stand in for the elementwise primitives that a target lacks.
    """

    units: int
    width: int = 1
    place: Any = 0
    across: Callable[[str, Array], Array] = lambda reduction, value: value
    stored: Callable[[Array], Array] = lambda value: value
    special: Mapping[str, Callable[..., Array]] = dataclasses.field(default_factory=dict)

    def call(self, function: Callable[..., Any], *args: Any) -> Any:
        """`function(*args)`, where arguments and results have `Parts` in place of arrays."""
        inputs: list[Parts] = []

        def stand_in(parts: Parts) -> jax.ShapeDtypeStruct:
            inputs.append(parts)
            return jax.ShapeDtypeStruct(parts.shape, parts.items[0].dtype)

        traced, shapes = jax.make_jaxpr(function, return_shape=True)(*map_parts(stand_in, args))
        outputs = self._evaluate(traced.jaxpr, traced.consts, inputs)
        return jax.tree.unflatten(jax.tree.structure(shapes), outputs)

    def gains(
        self, rule: GainRule, distances: Parts, label: Any, state: State, features: int
    ) -> Gains:
        """`rule.full_gains`, for a state that comes without its weights."""
        return self.call(without_weights(features), rule, distances, label, state)

    def dealt_axis(self, shape: Sequence[int]) -> int | None:
        """Which axis of such an array is dealt out, if any."""
        axes = [axis for axis, length in enumerate(shape) if length == self.units]
        if self.width > 1 and len(axes) > 1:
            raise Unsupported("an array has two axes of units")
        return axes[0] if self.width > 1 and axes else None

    def held(self, shape: Sequence[int]) -> tuple[int, ...]:
        """The shape of what one lane holds of such an array."""
        dealt = self.dealt_axis(shape)
        held = tuple(-(-n // self.width) if axis == dealt else n for axis, n in enumerate(shape))
        if not 0 < math.prod(held) <= _MOST_ITEMS:
            raise Unsupported(f"an array has the shape {shape}")
        return held

    def _evaluate(self, jaxpr: Jaxpr, constants: Sequence[Any], inputs: list[Parts]) -> list[Parts]:
        known = dict(zip(jaxpr.invars, inputs, strict=True))
        known |= zip(jaxpr.constvars, map(self._constant, constants), strict=True)

        def read(atom: Any) -> Parts:
            if isinstance(atom, Literal):
                return self._constant(np.asarray(atom.val, getattr(atom.aval, "dtype", None)))
            return known[atom]

        for equation in _needed(jaxpr):
            results = self._apply(equation, list(map(read, equation.invars)))
            known |= zip(equation.outvars, results, strict=True)
        return list(map(read, jaxpr.outvars))

    def _apply(self, equation: JaxprEqn, inputs: list[Parts]) -> list[Parts]:
        name, params = equation.primitive.name, equation.params
        result: Any = equation.outvars[0].aval if equation.outvars else None
        if params.get("name") == SEARCH:
            return [self._nearest(inputs[0], result.shape)]
        if name in ("jit", "custom_jvp_call", "custom_vmap_call"):
            inner = params.get("jaxpr") or params.get("call_jaxpr") or params["call"]
            return self._evaluate(inner.jaxpr, inner.consts, inputs)
        if name in ("stop_gradient", "copy"):
            return inputs
        if name in _REARRANGING:
            return self._rearrange(functools.partial(_REARRANGING[name], **params), inputs)

        items: Iterable[Array]
        if name == "rem" and jnp.issubdtype(result.dtype, jnp.floating):
            raise Unsupported(
                "it takes the remainder of a fraction"
            )  # A GPU has no such operation.
        if name in ELEMENTWISE:
            operation = functools.partial(self.special.get(name, equation.primitive.bind), **params)
            grids = [np.broadcast_to(self._grid(one), self.held(result.shape)) for one in inputs]
            columns = zip(*(grid.flat for grid in grids), strict=True)
            items = [operation(*_alike(column)) for column in columns]
        elif name == "iota":
            items = self._count(result.shape, params["dimension"], result.dtype)
        elif name.removeprefix("reduce_") in _REDUCING:
            items = self._reduce(_REDUCING[name.removeprefix("reduce_")], inputs[0], params["axes"])
        elif name == "dynamic_slice":
            items = self._slice(inputs[0], inputs[1:], result.shape)
        elif name == "gather":
            items = self._gather(inputs[0], inputs[1], result.shape, params)
        else:
            raise Unsupported(f"it uses {name}")
        return [Parts(list(items), result.shape)]

    def _nearest(self, distances: Parts, shape: tuple[int, ...]) -> Parts:
        """Each lane finds its own two nearest units in one pass, and then the lanes compare."""
        dealt = self.dealt_axis(distances.shape) is not None
        (count,), leaders = distances.shape, Leaders.none(distances.items[0])
        units, items = self._count((count,), 0, jnp.int32), list(distances.items)
        if dealt:  # Not every lane has a last unit.
            items[-1] = jnp.where(units[-1] < count, items[-1], jnp.inf)
        for unit, distance in zip(units, items, strict=True):
            leaders = leaders.after(unit, distance)
        if dealt:
            first = self._least(leaders.first, leaders.least)
            won = leaders.first == first
            rest = (
                jnp.where(won, leaders.second, leaders.first),
                jnp.where(won, leaders.next_least, leaders.least),
            )
            leaders = leaders._replace(
                first=first, second=self._least(*rest) if shape == (2,) else first
            )
        if shape == (1,):
            return Parts([self.stored(leaders.first)], shape)
        both = self.stored(leaders.first << 16 | leaders.runner_up(count))  # One value, one pass.
        return Parts([both >> 16, both & 0xFFFF], shape)

    def _least(self, unit: Array, distance: Array) -> Array:
        """Of the units that the lanes put forward, the lowest of the nearest."""
        key = sort_keys(distance)
        return self.across("min", jnp.where(key == self.across("min", key), unit, self.units))

    def _grid(self, parts: Parts) -> np.ndarray:
        """The items as a NumPy array of objects, in the shape that a lane holds."""
        return np.fromiter(parts.items, object).reshape(self.held(parts.shape))

    def _constant(self, value: Any) -> Parts:
        if compiling.is_key(value):
            raise Unsupported("it holds a random key")
        array = np.asarray(value)
        dealt, held = self.dealt_axis(array.shape), self.held(array.shape)
        if dealt is None:
            return Parts([jnp.asarray(number) for number in array.flat], array.shape)

        def item(*index: int) -> Array:
            units = slice(index[dealt] * self.width, (index[dealt] + 1) * self.width)
            numbers = np.moveaxis(array, dealt, -1)[index[:dealt] + index[dealt + 1 :]][units]
            return xla.choose(list(map(jnp.asarray, numbers)), self.place)

        return Parts([item(*index) for index in np.ndindex(held)], array.shape)

    def _count(self, shape: tuple[int, ...], axis: int, dtype: Any) -> list[Array]:
        step, first = (self.width, self.place) if axis == self.dealt_axis(shape) else (1, 0)
        numbers = np.indices(self.held(shape))[axis].flat
        return [jnp.asarray(first + int(number) * step).astype(dtype) for number in numbers]

    def _rearrange(self, move: Callable[..., Any], inputs: list[Parts]) -> list[Parts]:
        """Move about the elements' addresses, each an item's number and a lane, or -1 for all."""
        pool: list[Array] = []
        numbers, lanes = [], []
        for parts in inputs:
            number = len(pool) + np.arange(len(parts.items)).reshape(self.held(parts.shape))
            lane = np.full(parts.shape, -1)
            if (dealt := self.dealt_axis(parts.shape)) is not None:
                number = number.take(np.arange(self.units) // self.width, dealt)
                lane = np.indices(parts.shape)[dealt] % self.width
            pool += parts.items
            numbers.append(number)
            lanes.append(lane)

        def collect(number: np.ndarray, lane: np.ndarray) -> Parts:
            self.held(number.shape)
            if (dealt := self.dealt_axis(number.shape)) is None:
                pairs = zip(number.ravel().tolist(), lane.ravel().tolist(), strict=True)
                items = [pool[n] if j < 0 else self._from_lane([pool[n]], j) for n, j in pairs]
                return Parts(items, number.shape)
            firsts = number.take(np.arange(0, self.units, self.width), dealt)
            stays = (lane < 0) | (lane == np.indices(lane.shape)[dealt] % self.width)
            together = number == firsts.take(np.arange(self.units) // self.width, dealt)
            if not (stays & together).all():
                raise Unsupported("it moves values from one unit to another")
            return Parts([pool[n] for n in firsts.flat], number.shape)

        return list(map(collect, move(*numbers), move(*lanes), strict=True))

    def _reduce(self, reduction: str, parts: Parts, axes: Sequence[int]) -> list[Array]:
        dtype, dealt = parts.items[0].dtype, self.dealt_axis(parts.shape)
        grid = self._grid(parts.map(_as_number))
        if dealt is not None and dealt in axes and (last := self.units % self.width):
            for index in np.ndindex(grid.shape):
                if index[dealt] == grid.shape[dealt] - 1:  # Not every lane has a last unit.
                    neutral = _neutral(reduction, grid[index].dtype)
                    grid[index] = jnp.where(self.place < last, grid[index], neutral)
        rows = np.moveaxis(grid, axes, range(len(axes)))
        rows = rows.reshape(math.prod(rows.shape[: len(axes)]), -1)
        totals = [xla.in_pairs(COMBINE[reduction], list(column)) for column in rows.T]
        if dealt in axes:
            totals = [self.across(reduction, total) for total in totals]
        totals = list(map(self.stored, totals))
        return [total > 0 if dtype == np.bool_ else total for total in totals]

    def _slice(self, parts: Parts, starts: list[Parts], shape: tuple[int, ...]) -> list[Array]:
        grid, dealt = self._grid(parts), self.dealt_axis(parts.shape)
        for axis, start in enumerate(starts):
            if shape[axis] == parts.shape[axis]:
                continue
            if shape[axis] > 1:
                raise Unsupported("it takes a moving slice")
            index = jnp.clip(start.items[0], 0, parts.shape[axis] - 1).astype(jnp.int32)
            rows = np.moveaxis(grid, axis, -1)
            take = self._from_lane if axis == dealt else xla.choose
            taken = [take(list(row), index) for row in rows.reshape(-1, rows.shape[-1])]
            grid = np.expand_dims(np.fromiter(taken, object).reshape(rows.shape[:-1]), axis)
        return list(grid.flat)

    def _gather(
        self, table: Parts, indices: Parts, shape: tuple[int, ...], params: Mapping[str, Any]
    ) -> list[Array]:
        single = len(table.shape) == 1 and params["slice_sizes"] == (1,)
        if not single or self.dealt_axis(shape) is not None:
            raise Unsupported("it looks up more than a few single numbers")

        def look_up(index: Array) -> Array:
            (found,) = self._slice(table, [Parts([index])], (1,))
            if params["mode"] != lax.GatherScatterMode.FILL_OR_DROP:
                return found
            return jnp.where((index >= 0) & (index < table.shape[0]), found, params["fill_value"])

        return list(map(look_up, indices.items))

    def _from_lane(self, items: list[Array], unit: Any) -> Array:
        """One unit's value, in every lane. It travels as the greatest integer, to keep its bits."""
        dtype = items[0].dtype
        bits = [as_bits(item) for item in items]
        found = _neutral("max", bits[0].dtype)
        for number, item in enumerate(bits):
            found = jnp.where(unit - self.place == number * self.width, item, found)
        found = self.across("max", found)
        return found > 0 if dtype == np.bool_ else lax.bitcast_convert_type(found, dtype)


def without_weights(features: int) -> Callable[..., Gains]:
    """`GainRule.full_gains`, for a state that comes without its weights."""

    def full_gains(rule: GainRule, distances: Array, label: Any, state: State) -> Gains:
        unread = jnp.zeros((len(distances), features), distances.dtype)
        return rule.full_gains(distances, label, state.replace(weights=unread))

    return full_gains


def can_rewrite(rule: GainRule, state: State, label: Any, width: int) -> bool:
    """Whether the rule's gains can be rewritten for `width` lanes a run."""
    try:
        _rewrite.trace(width, rule, state, label)
    except Unsupported:
        return False
    return True


@functools.partial(jax.jit, static_argnums=0)
def _rewrite(width: int, rule: GainRule, state: State, label: Any) -> Gains:
    units, features = state.weights.shape
    lanes = Lanes(units, width, jnp.int32(0))

    def apart(array: Array) -> Parts:
        if array.dtype != np.bool_ and (array.dtype.itemsize < 4 or compiling.is_key(array)):
            raise Unsupported(f"it holds {array.dtype}")
        return Parts([array.ravel()[0]] * math.prod(lanes.held(array.shape)), array.shape)

    inputs = rule, state.weights[:, 0], label, state.replace(weights=None)
    rule, distances, label, state = jax.tree.map(apart, inputs)
    return lanes.gains(rule, distances, label, state, features)


def _needed(jaxpr: Jaxpr) -> list[JaxprEqn]:
    """The equations on which the results depend, and any that have effects."""
    wanted, needed = set(map(id, jaxpr.outvars)), []
    for equation in reversed(jaxpr.eqns):
        if equation.effects or wanted & set(map(id, equation.outvars)):
            wanted.update(map(id, equation.invars))
            needed.append(equation)
    return needed[::-1]


def _alike(items: Sequence[Array]) -> list[Array]:
    """The items in one shape. Those that are the same in every lane may be single numbers."""
    shape = max(item.shape for item in items)
    return [item if item.shape == shape else lax.broadcast(item, shape) for item in items]


def _as_number(item: Array) -> Array:
    return item.astype(jnp.int32) if item.dtype == np.bool_ else item


def as_bits(item: Array) -> Array:
    """An integer of the same bits. A boolean becomes 0 or 1."""
    number = _as_number(item)
    return lax.bitcast_convert_type(number, jnp.dtype(f"int{8 * number.dtype.itemsize}"))


def _neutral(reduction: str, dtype: np.dtype) -> Array:
    """The value that leaves a reduction as it is."""
    whole = jnp.issubdtype(dtype, jnp.integer)
    least, most = (jnp.iinfo(dtype).min, jnp.iinfo(dtype).max) if whole else (-np.inf, np.inf)
    return jnp.asarray({"min": most, "max": least, "sum": 0}[reduction], dtype)
