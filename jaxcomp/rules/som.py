"""Kohonen's self-organising map, online (Kohonen 1982) and in batches."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxcomp.core import algebra, checks, devices, xla
from jaxcomp.core.distances import difference, nearest
from jaxcomp.core.winner_search import Winners
from jaxcomp.grid import NEIGHBORHOODS, Grid
from jaxcomp.rules.base import Label
from jaxcomp.rules.measures import Block, RowCurve
from jaxcomp.rules.prototype import GainRule, Gains, PrototypeRule
from jaxcomp.schedules import Schedule, exponential
from jaxcomp.state import State

#: The most values of h that are held at once.
_TABLE_CELLS = 2**18


class Map(PrototypeRule):
    """What the online and batch maps share: a grid, a neighbourhood on it, and their measures."""

    grid: Grid
    if TYPE_CHECKING:  # Each map lists these among its own arguments.
        radius: Schedule = None
        neighborhood: str = "gaussian"

    default_start: ClassVar[str] = "pca"
    #: Where the default radius ends.
    last_radius: ClassVar[float] = 0.5

    def h(self, winner: Array) -> Array:
        """`[units]`, how strongly each unit follows this winner."""
        return self.grid.neighborhood(self.neighborhood, winner, self.radius)

    def topographic_errors(self, winners: Winners) -> Array:
        """`[rows]`, whether a row's two nearest units are not neighbours on the grid."""
        return ~self.grid.adjacent(*winners.units)

    def prepare_curves(self, state: State) -> tuple[Array, Array, Array] | None:
        """Expanding the cost about a winner leaves three sums that all its rows share."""
        weights = state.weights

        def moments(unit: Array) -> tuple[Array, Array, Array]:
            h, w = xla.in_memory(self.h(unit)[:, None]), xla.in_memory(weights[unit])
            first = algebra.sum_over_rows(lambda h, other: h * (other - w), h, weights)
            second = algebra.sum_over_rows(lambda h, other: h * (other - w) ** 2, h, weights)
            return h.sum(axis=0), first, second

        if self.distance == "cosine":
            return None
        return _each(lambda unit: xla.one_kernel(moments, unit), jnp.arange(len(weights)))

    def costs(self, state: State, X: Array, winners: Winners, moments: Any) -> Array:
        """`[rows]`, Kohonen's cost `sum_k h(k, c) |x - w_k|^2 / 2` of each row, with winner c."""
        winner = winners.units[0]
        if moments is None:
            return _each(
                lambda row: jnp.sum(self.h(row[1]) * self.distances(state, row[0])) / 2, (X, winner)
            )
        (mass, first, second), e = (m[winner] for m in moments), X - state.weights[winner]
        return jnp.sum(mass * e**2 - 2 * e * first + second, axis=1, where=~jnp.isnan(X)) / 2

    def winner_curves(self, state: State, rows: Block, winners: Winners) -> dict[str, RowCurve]:
        return super().winner_curves(state, rows, winners) | {
            "topographic_error": self.topographic_errors(winners),
            "cost": self.costs(state, rows.X, winners, rows.prepared),
        }

    def __post_init__(self) -> None:
        if not isinstance(self.grid, Grid):
            raise TypeError(f"grid must be like Grid.hexagonal(10, 10), not {self.grid!r}")
        checks.choice("neighborhood", self.neighborhood, NEIGHBORHOODS)
        super().__post_init__()

    def default(self, name: str) -> Schedule:
        if name == "radius" and isinstance(self.radius, str | None):
            return exponential(max(self.grid.side / 2, 1.0), self.last_radius)
        return super().default(name)

    def count_units(self, units: int | None) -> int:
        if units not in (None, self.grid.units):
            raise ValueError(f"the grid has {self.grid.units} units, not {units}")
        return self.grid.units


class SOM(Map, GainRule):
    """The self-organising map: the winner and its neighbours on a grid move (Kohonen 1982).

    It is winner-take-most: with winner c, every unit moves by `w_k += a h(k, c) (x - w_k)`.

    Args:
        grid: Where the units lie, such as `Grid.hexagonal(10, 10)`.
        learning_rate: The schedule of a, between 0 and 1.
        radius: The schedule of r. By default it falls from half the grid's longest side.
        neighborhood: At grid distance g, h is `exp(-g^2 / (2 r^2))` for "gaussian" and `g <= r` for
            "bubble".
        distance: As for `PrototypeRule`.
        missing: As for `PrototypeRule`.

    Examples:
        >>> rule = jc.SOM(jc.Grid.rectangular(1, 3), 0.5, radius=1, neighborhood="bubble")
        >>> state = rule.init([[0], [4], [8]])
        >>> rule.update(state, [1]).weights.tolist()  # The winner takes its neighbour along.
        [[0.5], [2.5], [8.0]]
    """

    learning_rate: Schedule = exponential(0.5, 0.01)
    radius: Schedule = None
    neighborhood: str = "gaussian"

    limits: ClassVar[Mapping[str, float]] = {"learning_rate": 1.0}

    def gains(self, distances: Array, label: Label, state: State) -> Gains:
        return Gains(self.learning_rate * self.h(nearest(distances)))

    def _default_lengths(self, units: int, features: int) -> tuple[int, int]:
        """A step of a large map or on a wide table is dear, so its units get fewer."""
        affordable = max(30_000_000 // features, 50 * units, 40_000)
        return min(100 * units, affordable), min(max(100_000, 300 * units), affordable)


class BatchSOM(Map):
    """The batch map. A step is a pass over the table: `w_k = sum h(k, c(x)) x / sum h(k, c(x))`.

    A unit with no weight stays where it is. `update` takes the `[rows, features]` table as x.

    Here c(x) is the winner of the row x, and h is the neighbourhood of `SOM`.

    Source: Kohonen (1995).

    Args:
        grid: Where the units lie, such as `Grid.hexagonal(10, 10)`.
        radius: The schedule of r, with a value for each pass.
        neighborhood: As for `SOM`.
        distance: As for `PrototypeRule`.
        missing: As for `PrototypeRule`.

    Examples:
        >>> rule = jc.BatchSOM(jc.Grid.rectangular(1, 3), radius=1, neighborhood="bubble")
        >>> state = rule.init([[0], [4], [8]])
        >>> rule.update(state, [[1], [3], [8]]).weights.round(2).tolist()
        [[2.0], [4.0], [5.5]]
    """

    radius: Schedule = None
    neighborhood: str = "gaussian"

    batch: ClassVar[bool] = True
    #: With no falling rate to hold units back, a narrower end would let the map tear.
    last_radius: ClassVar[float] = 0.8

    def learn(self, state: State, x: Array, label: Label) -> State:
        return self.weighted_pass(state, x, None)

    def weighted_pass(self, state: State, X: Array, weight: Array | None) -> State:
        """`learn`, where each row counts in both sums by its `[rows]` weight."""
        weights, units = state.weights, len(state.weights)
        counts, sums = self._cells(weights, X, self.winners(state, X).units[0], weight)

        def weighted_mean(unit: Array) -> Array:
            h = self.h(unit)
            # Any smaller, and h could underflow in the numerator but not in the denominator.
            h = jnp.where(h > jnp.finfo(h.dtype).tiny ** 0.5, h, 0)
            total, mass = (xla.product(h, table) for table in (sums, counts))
            return jnp.where(mass > 0, total / jnp.where(mass > 0, mass, 1), weights[unit])

        block = min(units, max(1, _TABLE_CELLS // units))
        return state.replace(weights=lax.map(weighted_mean, jnp.arange(units), batch_size=block))

    def _cells(self, weights: Array, X: Array, winner: Array, weight: Any) -> tuple[Array, Array]:
        """The count and the `[units, features]` sum of the values that each unit wins."""

        def by_unit(values: Array) -> Array:
            values = values if weight is None else values * weight[:, None]
            return jax.ops.segment_sum(values, winner, len(weights), mode="promise_in_bounds")

        present = ~jnp.isnan(X) if self.gaps else jnp.ones((len(X), 1), bool)
        counts = by_unit(present.astype(jnp.int32 if weight is None else X.dtype)).astype(X.dtype)
        # A long sum of small offsets keeps the precision that a sum of the rows would lose.
        offsets = by_unit(difference(X, weights[winner], self.gaps))
        return counts, counts * (weights + offsets / jnp.where(counts > 0, counts, 1))

    def default_steps(self, X: np.ndarray, units: int) -> int:
        return 30


def _each(function: Callable[[Any], Any], arrays: Any) -> Any:
    return xla.map_rows(function, arrays, None if devices.on_cpu() else 64)
