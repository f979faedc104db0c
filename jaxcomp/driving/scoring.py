"""The compiled programs that measure runs. They read a block of rows at a time, of any table."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxcomp.core import compiling, xla
from jaxcomp.core.editions import Edition
from jaxcomp.core.winner_search import Winners
from jaxcomp.engines.balls import Balls
from jaxcomp.engines.feed import runs_last
from jaxcomp.planning.pools import Tables
from jaxcomp.rules import calibration
from jaxcomp.rules.base import Rule
from jaxcomp.rules.measures import Block, Counted, Ranked, RowCurve, Rows, area_under_roc
from jaxcomp.rules.prototype import PrototypeRule
from jaxcomp.state import State

TRAIN = "train_"


class Scoring(NamedTuple):
    """What to measure, and how. All of it is part of the compiled program.

    Attributes:
        names: The curves wanted. `train_` marks those on training rows, if any rows are held out.
        functions: The user's own curves, each `(state, x, label) -> number`.
        block: The rows in a block.
        room: The most rows of any fold, for a curve that ranks them; otherwise 0.
        whole: Whether one block holds all the rows, so that there is no loop.
        few_rows: Whether the units outnumber the rows, so that nothing is prepared for each unit.
    """

    names: frozenset[str]
    functions: tuple[tuple[str, Edition], ...]
    held_out: bool
    classes: int
    block: int = 256
    room: int = 0
    whole: bool = False
    few_rows: bool = False


class Runs(NamedTuple):
    """Runs to measure: each setting's value, the states, and which reference is each one's."""

    values: dict[str, Array]
    states: State
    reference: Any


def row_curves(
    scoring: Scoring, rule: Rule, state: State, X: Array, y: Any, prepared: Any
) -> dict[str, RowCurve]:
    """Every curve that comes from rows: the rule's, then the user's."""
    curves = rule.row_curves(
        state, Block(X, y if rule.supervised else None, scoring.classes, prepared)
    )
    for name, own in scoring.functions:
        curves[name] = jax.vmap(functools.partial(own.function, state))(X, y)
    return curves


def _of_run(
    scoring: Scoring,
    rule: Rule,
    run: Runs,
    span: Array,
    tables: Tables,
    references: Any,
    row_curves: Callable[..., dict[str, RowCurve]] = row_curves,
) -> dict[str, Array]:
    """One run's curves, on the rows that `span` marks in the tables' index."""
    rule, state, (begin, middle, end) = rule.bind(**run.values), run.states, span
    prepared, dtype = None if scoring.few_rows else rule.prepare_curves(state), state.weights.dtype
    prefixes = (TRAIN, "") if scoring.held_out else ("",)

    def wanted(name: str) -> bool:
        return any(prefix + name in scoring.names for prefix in prefixes)

    def parts(places: Array) -> Array:
        """`[parts, places]`: how much each counts as a training row, and as a held-out one."""
        kinds = jnp.stack([places < middle, (middle <= places) & (places < end)][: len(prefixes)])
        if tables.weight is None:
            return kinds.astype(jnp.int32)
        return jnp.where(kinds, xla.pick(tables.weight, places)[None], 0)

    def read(places: Array) -> tuple[Array, Any]:
        rows = xla.pick(tables.index, jnp.minimum(places, end - 1))
        return jax.tree.map(lambda table: xla.pick(table, rows), (tables.X, tables.y))

    finishes: dict[str, Any] = {}

    def tally(number: Array, totals: dict[str, Array] | None) -> dict[str, Array]:
        places = begin + number * scoring.block + jnp.arange(scoring.block, dtype=begin.dtype)
        counted, after = parts(places), {}
        for name, curve in row_curves(scoring, rule, state, *read(places), prepared).items():
            if not wanted(name):
                continue
            before = None if totals is None else totals[name]
            if isinstance(curve, Counted):
                before = (
                    jnp.zeros((curve.size, len(prefixes)), counted.dtype)
                    if before is None
                    else before
                )
                after[name] = before.at[curve.bins].add(counted.T, mode="promise_in_bounds")
                finishes[name] = jax.vmap(curve.finish, 1)
            elif isinstance(curve, Ranked):
                before = (
                    jnp.zeros((scoring.room, scoring.classes), dtype) if before is None else before
                )
                after[name] = lax.dynamic_update_slice_in_dim(
                    before, curve.distances, number * scoring.block, 0
                )
                finishes[name] = rank
            else:
                values = curve[None].astype(dtype)
                values = values if tables.weight is None else values * counted
                total = jnp.where(counted > 0, values, 0).sum(axis=1)
                after[name] = total if before is None else before + total
                finishes[name] = average
        return after

    def average(totals: Array) -> Array:
        return totals / jnp.stack([middle - begin, end - middle][: len(prefixes)]).astype(dtype)

    def rank(d: Array) -> Array:
        places = begin + jnp.arange(scoring.room, dtype=begin.dtype)
        y, weights = read(places)[1], parts(places).astype(dtype)
        some = calibration.chosen(jnp, middle - begin, scoring.room)
        weight = jnp.where(some < middle - begin, xla.pick(weights[0], some), 0)
        with jax.default_matmul_precision("highest"):
            fit = calibration.fitted(jnp, xla.pick(d, some), xla.pick(y, some), weight)
        return jax.vmap(area_under_roc, (None, None, 0))(
            calibration.chances(jnp, d, fit), y, weights
        )

    if scoring.whole:
        totals = tally(jnp.int32(0), None)
    else:
        nothing = jax.tree.map(jnp.zeros_like, jax.eval_shape(tally, jnp.int32(0), None))
        totals = lax.fori_loop(jnp.int32(0), -((begin - end) // scoring.block), tally, nothing)
    curves = {
        prefix + name: value
        for name, total in totals.items()
        for prefix, value in zip(prefixes, finishes[name](total), strict=True)
    }
    if references is not None:
        curves |= rule.state_curves(
            state, jax.tree.map(lambda all: all[run.reference], references[0])
        )
    return {name: value.astype(dtype) for name, value in curves.items() if name in scoring.names}


@functools.partial(compiling.jit, static_argnums=0)
def score(
    scoring: Scoring,
    rule: Rule,
    runs: Runs,
    teams: Any,
    spans: Array,
    tables: Tables,
    references: Any,
) -> dict[str, Array]:
    """Each curve's `[teams, members]` values.

    Args:
        teams: `[teams, members]`, runs of one fold to measure at once. With None, each goes alone.
        spans: `[teams, 3]`, where each team's rows begin, turn to held-out rows, and end.
        references: A tuple of the stacked references, or None if no curve needs only the state.
    """

    def of_run(run: Runs, span: Array) -> dict[str, Array]:
        return _of_run(scoring, rule, run, span, tables, references)

    def of_team(team: tuple[Array, Array]) -> dict[str, Array]:
        return jax.vmap(of_run, (0, None))(jax.tree.map(lambda all: all[team[0]], runs), team[1])

    if teams is None:
        return lax.map(lambda pair: of_run(*pair), (runs, spans))
    return lax.map(of_team, (teams, spans))


@functools.partial(compiling.jit, static_argnums=0)
def score_alike(
    scoring: Scoring, rule: PrototypeRule, runs: Runs, span: Array, tables: Tables
) -> dict[str, Array]:
    """`score` for runs of one fold that are close together, and curves that need only winners."""
    balls = xla.one_kernel(functools.partial(Balls.around, rule), runs_last(runs.states.weights))

    def of_run(run: Runs, number: Array) -> dict[str, Array]:
        def curves(_: Scoring, rule: PrototypeRule, state: State, X: Array, y: Any, __: Any) -> Any:
            found = balls.winners(X, rule.gaps, rule.winners_needed)  # It is the same for all runs.
            own = Winners(*(xla.pick(jnp.moveaxis(each, -1, 0), number) for each in found))
            return rule.winner_curves(state, Block(X, y, scoring.classes, None), own)

        return _of_run(scoring, rule, run, span, tables, None, curves)

    return jax.vmap(of_run)(runs, jnp.arange(len(runs.reference)))


@functools.partial(compiling.jit, static_argnums=0)
def score_whole(edition: str, rule: Rule, runs: Runs, team: Array, rows: Rows) -> dict[str, Array]:
    """A team's values of a rule's own `curves`, which is given exactly the rows of one kind."""

    def of_run(number: Array) -> dict[str, Array]:
        values, state, _ = jax.tree.map(lambda all: all[number], runs)
        curves = rule.bind(**values).curves(state, rows)
        return {name: jnp.asarray(v, rows.X.dtype).reshape(()) for name, v in curves.items()}

    return lax.map(of_run, team)
