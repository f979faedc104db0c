"""Getting a tight loop out of XLA's CPU compiler.

XLA runs each operation in a loop as a separate kernel, at about a microsecond a step, unless the
loop is tiny. `one_kernel` asks for the treatment of a tiny loop at any size: the whole loop
becomes one native function, with real branches and no dispatch between operations.
"""

import contextvars
import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.experimental.xla_metadata import set_xla_metadata

#: JAX primitives known to compile inside one kernel. Sorting and scattering are among the rest.
_INLINE_PRIMITIVES = frozenset(
    """abs add add_any and argmax argmin atan2 bitcast_convert_type broadcast_in_dim ceil clamp
    closed_call concatenate cond convert_element_type copy cos custom_jvp_call custom_vmap_call div
    dot_general dynamic_slice dynamic_update_slice empty eq erf exp exp2 expm1 floor gather ge gt
    integer_pow iota is_finite jit le log log1p logistic lt max min mul ne neg not or pad pow
    reduce_and reduce_max reduce_min reduce_or reduce_prod reduce_sum rem reshape rev round rsqrt
    scan select_n shift_left shift_right_arithmetic sign sin slice
    split sqrt square squeeze stack stop_gradient sub tanh tile
    transpose unstack while xla_metadata_value xor""".split()  # noqa: SIM905
)

#: The float32 numbers in one of a CPU's vectors.
LANES = 16
#: A sum is written out this many terms at a time, in chains of this many.
_UNROLLED, _CHAINED = 16, 4

_tuning = contextvars.ContextVar("tuning", default=False)


def tuning() -> bool:
    """Whether the code now being traced is inside `compiling.jit`, and will run on a CPU."""
    return _tuning.get()


def tuned() -> contextvars.Token[bool]:
    """A context in which `tuning` is true."""
    return _tuning.set(True)


def one_kernel(function: Callable[..., Any], *args: Any, in_place: bool = False) -> Any:
    """`function(*args)`, compiled as one CPU kernel if it can be.

    With `in_place`, the first array in `args` is not copied, and the function must read it.
    """
    if not tuning():
        return function(*args)
    traced, shapes = jax.make_jaxpr(function, return_shape=True)(*args)
    evaluate = functools.partial(jax.core.eval_jaxpr, traced.jaxpr)
    structure, leaves = jax.tree.structure(shapes), jax.tree.leaves(args)
    if not set(_primitives(traced)) <= _INLINE_PRIMITIVES:
        return jax.tree.unflatten(structure, evaluate(traced.consts, *leaves))

    # jaxlib 0.10 aborts if optimisation leaves a kernel with an unread input, so the inputs are
    # handed back too, through barriers that stop anything from pruning them.
    @jax.jit
    def kernel(constants: list[Any], leaves: list[Any]) -> Any:
        inputs = constants, leaves[in_place:]
        return lax.optimization_barrier((evaluate(constants, *leaves), inputs))

    results, inputs = kernel(traced.consts, leaves)
    return jax.tree.unflatten(structure, lax.optimization_barrier((_marked(results), inputs))[0])


def whole_step(step: Callable[..., Any]) -> Callable[..., Any]:
    """The body of a loop that lies in `one_kernel`, in the form in which XLA keeps it there.

    XLA breaks up a loop that several cores could share, unless its body is itself one kernel.
    """
    if not tuning():
        return step

    def call(*args: Any) -> Any:
        traced, shapes = jax.make_jaxpr(step, return_shape=True)(*args)
        evaluate = functools.partial(jax.core.eval_jaxpr, traced.jaxpr, traced.consts)
        if set(_primitives(traced)) <= _INLINE_PRIMITIVES:
            results = _marked(jax.jit(evaluate)(*jax.tree.leaves(args)))
        else:
            results = evaluate(*jax.tree.leaves(args))
        return jax.tree.unflatten(jax.tree.structure(shapes), results)

    return call


def _marked(results: Sequence[Array]) -> list[Array]:
    """The results of a call, with the request that it be compiled as one kernel."""
    first = set_xla_metadata(results[0], xla_cpu_small_call="true", inlineable="false")
    return [first, *results[1:]]


def fori(begin: Any, end: Any, step: Callable[[Any, Any], Any], first: Any) -> Any:
    """`lax.fori_loop`, for use in `one_kernel`."""
    return lax.fori_loop(begin, end, whole_step(step), first)


def while_loop(goes_on: Callable[[Any], Array], step: Callable[[Any], Any], first: Any) -> Any:
    """`lax.while_loop`, for use in `one_kernel`."""
    return lax.while_loop(goes_on, whole_step(step), first)


def only_if(needed: Array, change: Callable[[Any], Any], value: Any) -> Any:
    """`change(value)` if it is `needed`, which should be seldom, and else `value`."""
    if tuning():
        return repeat_if(needed, 1, lambda _, value: change(value), value)
    return lax.cond(needed, change, lambda same: same, value)


def repeat_if(needed: Array, count: int, change: Callable[[Any, Any], Any], value: Any) -> Any:
    """Fold `change(index, value)` over `range(count)`. A CPU skips it all unless it is `needed`.

    There it is a real loop, so XLA changes `value` in place, and does not work out again for each
    element what `change` reads from outside.
    """
    if tuning():
        return lax.fori_loop(0, jnp.where(needed, count, 0), change, value)
    return functools.reduce(lambda value, index: change(index, value), range(count), value)


def next_above(numbers: Array, number: Array | int, end: int) -> Array:
    """The least of `numbers` that is above `number`, or `end` if none below that is."""
    return jnp.where(numbers > number, numbers, end).min()


def where_true(flags: Array, change: Callable[[Array, Any], Any], value: Any) -> Any:
    """Fold `change(index, value)` over the indices of the true `flags`, which should be few."""
    size = len(flags)
    places = jnp.where(flags, jnp.arange(size, dtype=jnp.int32), size)

    def step(carry: tuple[Array, Any]) -> tuple[Array, Any]:
        return next_above(places, carry[0], size), change(*carry)

    return while_loop(lambda c: c[0] < size, step, (places.min(), value))[1]


def in_memory(value: Array, never: Any = None) -> Array:
    """`value`, which a CPU then works out once and stores, and not again for each of its uses.

    It passes through a loop that is entered `never`, which XLA must not be able to see.
    """
    if not tuning():
        return value
    never = _impossible(value) if never is None else never
    return lax.fori_loop(0, never.astype(jnp.int32), lambda _, kept: jnp.zeros_like(kept), value)


def after(earlier: Array, value: Array) -> Array:
    """`value`, once `earlier` is done, so that a CPU may overwrite what that had to read."""
    return in_memory(value, never=_impossible(earlier))


def _impossible(reals: Array) -> Array:
    """False, by a test of the array that XLA cannot settle, as it could "below 0"."""
    return reals.ravel()[0] ** 2 < -1


def total(count: int, term: Callable[[Any], Array]) -> Array:
    """The sum of `term(index)` over `range(count)`. Unlike a reduction, it keeps to the lanes."""

    def some(first: Any, terms: int) -> Array:
        return added([term(first + index) for index in range(terms)])

    groups, rest = divmod(count - 1, _UNROLLED)
    firsts = some(0, rest + 1)
    if not groups:
        return firsts
    return lax.fori_loop(
        0, groups, lambda n, sum: sum + some(rest + 1 + n * _UNROLLED, _UNROLLED), firsts
    )


def added(products: list[Array]) -> Array:
    """Their sum. A CPU gets short chains, in which to multiply and add is one instruction."""
    size = _CHAINED if tuning() else len(products)
    chains = [
        functools.reduce(jnp.add, some) for some in itertools.batched(products, size, strict=False)
    ]
    return in_pairs(jnp.add, chains)


def in_pairs(combine: Callable[[Array, Array], Array], items: list[Array]) -> Array:
    """Reduce as a tree, whose branches need not wait for each other as a chain's links do."""
    while len(items) > 1:
        items = [functools.reduce(combine, items[i : i + 2]) for i in range(0, len(items), 2)]
    return items[0]


def map_rows(function: Callable[[Any], Any], arrays: Any, most: int | None) -> Any:
    """`lax.map`, in equal batches of at most `most` so that it compiles once. None takes one."""
    if most is None:
        return lax.map(function, arrays)
    count = len(jax.tree.leaves(arrays)[0])
    batches = -(-count // most)
    size = -(-count // batches)
    filled = jax.tree.map(lambda a: a[jnp.minimum(jnp.arange(batches * size), count - 1)], arrays)
    return jax.tree.map(lambda a: a[:count], lax.map(function, filled, batch_size=size))


def staggered(length: int) -> int:
    """A length for rows. A multiple of 1 KB apart, they would compete for a few sets of a cache."""
    return length if length % 256 else length + LANES


def pick(table: Array, *indices: Any) -> Array:
    """`table[indices]`, clamped, with no test for negative indices."""
    return table.at[indices].get(mode="clip", wrap_negative_indices=False)


def choose(items: list[Array], index: Array) -> Array:
    """`items[index]`, as a chain of selects."""
    chosen = items[0]
    for number, item in enumerate(items[1:], 1):
        chosen = jnp.where(index == number, item, chosen)
    return chosen


def put(table: Array, values: Array, index: Any, axis: int = 0) -> Array:
    """`table` with one slice along `axis` replaced, in place."""
    return lax.dynamic_update_index_in_dim(table, values, index, axis, allow_negative_indices=False)


def product(a: Array, b: Array) -> Array:
    """`a @ b` at full precision. A CPU always has it, and asking there can cost a slower method."""
    return jnp.matmul(a, b, precision="default" if tuning() else "highest")


def _primitives(jaxpr: Any) -> Iterator[str]:
    """The name of every operation in a traced program, nested ones included."""
    for equation in jaxpr.eqns:
        # Inside a kernel, jaxlib 0.10 multiplies two matrices by a naive loop.
        slow = equation.primitive.name == "dot_general" and equation.outvars[0].aval.ndim > 1
        yield (
            "matrix product"
            if slow and equation.outvars[0].aval.size > 256
            else equation.primitive.name
        )
        for parameter in jax.tree.leaves(equation.params):
            if hasattr(parameter, "eqns"):
                yield from _primitives(parameter)
