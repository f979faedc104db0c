"""The training loop for a user's own `jit`, `vmap` and `grad`."""

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from jaxcomp import schedules
from jaxcomp.core import devices
from jaxcomp.engines import choice
from jaxcomp.engines.blocked import one_run
from jaxcomp.engines.feed import Feed
from jaxcomp.engines.shared import Shared
from jaxcomp.rules.base import Rule
from jaxcomp.rules.prototype import GainRule
from jaxcomp.state import State

#: Products pay in a user's own trace, also under `vmap`, from these many features and weights on.
_LARGE = {"all": (128, 50_000), "one": (512, 300_000), "two": (512, 300_000)}
_FEWEST_ROWS = 128


def scan(rule: Rule, state: State, X: ArrayLike, y: ArrayLike | None = None) -> State:
    """The state after one update for each row, in order. It works under `jit`, `vmap` and `grad`.

    It is `lax.scan` of `rule.update`. On a CPU, a large model of a gain rule takes its distances
    from matrix products, which gives the same winners and the same gradients sooner.

    Args:
        rule: A rule, whose settings may be traced. Named schedules stretch over `state.horizon`.
        state: From `rule.init(weights, labels, steps=...)`, or from an earlier call.
        X: `[rows, features]`. Its values are not checked.
        y: `[rows]` labels, for a supervised rule. Traced ones must be in the form of `state.codes`.

    Examples:
        >>> rule = jc.WTA(learning_rate=0.5)
        >>> state = jc.scan(rule, rule.init([[0], [4]]), [[1], [5], [1]])
        >>> state.weights.tolist()
        [[0.75], [4.5]]
    """
    if rule.batch:
        raise ValueError(f"a step of {type(rule).__name__} takes the whole table; call its update")
    rows = state.rows(X)
    labels = None
    if rule.supervised:
        if y is None or jnp.shape(y := state.encode(y)) != (len(rows),):
            raise ValueError(f"{type(rule).__name__} needs a label for each of {len(rows)} rows")
        labels = jnp.asarray(y)
    bare = state.replace(classes=None)
    pays = isinstance(rule, GainRule) and _products_pay(rule, bare, len(rows))
    return (_in_blocks if pays else _one_by_one)(rule, bare, rows, labels).replace(
        classes=state.classes
    )


def _one_by_one(rule: Rule, state: State, X: Array, y: Array | None) -> State:
    return lax.scan(lambda state, sample: (rule.update(state, *sample), None), state, (X, y))[0]


def _products_pay(rule: GainRule, state: State, rows: int) -> bool:
    if rows < _FEWEST_ROWS or state.weights.size < _LARGE["all"][1] or not devices.on_cpu():
        return False
    if rule.gaps or not rule.is_euclidean or (moves := choice.moves(rule, state)) is None:
        return False
    features, weights = _LARGE[moves]
    return state.weights.shape[1] >= features and state.weights.size >= weights


def _in_blocks(rule: Rule, state: State, X: Array, y: Array | None) -> State:
    """The blocked engine, with the derivatives of the plain loop."""
    # The schedules may close over traced numbers, so they are tabulated out here.
    steps = state.step + jnp.arange(len(X))
    tables = {
        name: jax.vmap(
            lambda step, s=schedule: jnp.asarray(
                schedules.value_at(s, step, state.horizon), X.dtype
            )
        )(steps)
        for name, schedule in rule.settings().items()
    }
    return _blocked(rule.bind(**dict.fromkeys(tables)), tables, state, X, y)


@jax.custom_jvp
def _blocked(
    rule: GainRule, tables: dict[str, Array], state: State, X: Array, y: Array | None
) -> State:
    order = Shared(jnp.arange(len(X), dtype=jnp.int32)[:, None])
    settings = {name: Shared(table[:, None]) for name, table in tables.items()}
    feed = Feed(X, y, order, settings, X[:: len(X) // 64].mean(axis=0), 0, len(X), run=0)
    return one_run(jax.tree.map(jnp.asarray, rule), state, feed)


@_blocked.defjvp
def _derivative(primals: tuple, tangents: tuple) -> tuple[State, State]:
    def plain(
        rule: Rule, tables: dict[str, Array], state: State, X: Array, y: Array | None
    ) -> State:
        def step(state: State, inputs: tuple) -> tuple[State, None]:
            values, x, label = inputs
            return rule.bind(**values).update(state, x, label), None

        return lax.scan(step, state, (tables, X, y))[0]

    return jax.jvp(plain, primals, tangents)
