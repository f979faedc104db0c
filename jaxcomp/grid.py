"""Where a map's units lie, and how strongly each follows the winner."""

import functools
from typing import Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import ArrayLike

from jaxcomp.core import checks
from jaxcomp.core.algebra import decay
from jaxcomp.core.pytree import Pytree

NEIGHBORHOODS = ("gaussian", "bubble")
METRICS = ("euclidean", "chebyshev")

#: Pairs of units up to this far apart are candidates for `Grid.adjacent` to judge.
_REACH = 1.2


class Grid(Pytree):
    """The lattice of a Kohonen map. Units are numbered row by row, and neighbours are 1 apart.

    Make one with `Grid.rectangular`, `Grid.hexagonal` or `Grid.from_coordinates`.

    Attributes:
        axes: `[dimensions, units]`, the coordinates, one axis to a row.
        kind: "rectangular", "hexagonal" or "explicit".
        shape: `(rows, columns)`, or None for explicit coordinates.
        period: `[dimensions]`, the lengths after which a torus repeats, or None.
        metric: "euclidean" or "chebyshev".

    Examples:
        >>> grid = jc.Grid.rectangular(2, 2)
        >>> grid.units, grid.edges().tolist()
        (4, [[0, 1], [0, 2], [1, 3], [2, 3]])
    """

    axes: np.ndarray
    kind: str = "explicit"
    shape: tuple[int, int] | None = None
    period: np.ndarray | None = None
    metric: str = "euclidean"

    @classmethod
    def rectangular(
        cls, rows: int, columns: int, toroidal: bool = False, metric: str = "euclidean"
    ) -> Self:
        """A square lattice.

        Args:
            rows: The number of rows of units.
            columns: The number of units in each row.
            toroidal: Whether opposite edges meet.
            metric: "euclidean" gives a unit four neighbours, and "chebyshev" gives it eight.
        """
        checks.choice("metric", metric, METRICS)
        grid = cls._lattice("rectangular", rows, columns, toroidal, shift=0.0, spacing=1.0)
        return grid.replace(metric=metric)

    @classmethod
    def hexagonal(cls, rows: int, columns: int, toroidal: bool = False) -> Self:
        """A hexagonal lattice, with odd rows shifted right by a half.

        Args:
            rows: The number of rows of units.
            columns: The number of units in each row.
            toroidal: Whether opposite edges meet. It needs an even number of rows.
        """
        if toroidal and rows % 2:
            raise ValueError(f"a hexagonal torus needs an even number of rows, not {rows}")
        return cls._lattice("hexagonal", rows, columns, toroidal, shift=0.5, spacing=0.75**0.5)

    @classmethod
    def from_coordinates(cls, coordinates: ArrayLike, metric: str = "euclidean") -> Self:
        """Units at places of your choice.

        Radii are in the same measure as the coordinates, and units at most 1 apart are neighbours.

        Args:
            coordinates: `[units, dimensions]`.
            metric: "euclidean", or "chebyshev" for the largest difference along any one axis.
        """
        checks.choice("metric", metric, METRICS)
        points = np.array(coordinates, float)
        if points.ndim != 2 or not points.size or not np.isfinite(points).all():
            raise ValueError(
                f"coordinates must be a finite [units, dimensions] table; got shape {points.shape}"
            )
        return cls(points.T.copy(), metric=metric)

    @classmethod
    def _lattice(
        cls, kind: str, rows: int, columns: int, toroidal: bool, shift: float, spacing: float
    ) -> Self:
        rows, columns = checks.count("rows", rows), checks.count("columns", columns)
        checks.fits_in_memory(f"a {rows} x {columns} grid", 64 * rows * columns, "use fewer units")
        row, column = np.divmod(np.arange(rows * columns), columns)
        axes = np.stack([column + shift * (row % 2), spacing * row])
        period = np.array([columns, spacing * rows]) if toroidal else None
        return cls(axes, kind, (rows, columns), period)

    @property
    def units(self) -> int:
        """The number of units."""
        return self.axes.shape[1]

    @property
    def coordinates(self) -> np.ndarray:
        """`[units, dimensions]`: across, then down."""
        return self.axes.T

    @property
    def toroidal(self) -> bool:
        """Whether opposite edges meet."""
        return self.period is not None

    @property
    def side(self) -> float:
        """The length of the longest side."""
        return float(max(self.shape) if self.shape else np.ptp(self.axes, axis=1).max() + 1)

    def squared_distances(self, unit: Array | int, others: Array | slice = slice(None)) -> Array:
        """The squared grid distance from `unit` to `others`: by default `[units]`, to each unit."""
        squares = []
        for dimension, axis in enumerate(jnp.asarray(self.axes)):
            offset = jnp.abs(axis[others] - axis[unit])
            if self.period is not None:
                offset = jnp.minimum(offset, self.period[dimension] - offset)
            squares.append(offset**2)
        combine = jnp.add if self.metric == "euclidean" else jnp.maximum
        return functools.reduce(combine, squares)

    def within(
        self, unit: Array | int, radius: Array | float, others: Array | slice = slice(None)
    ) -> Array:
        """Whether `others` are at most `radius` from `unit`, allowing for rounding."""
        squared = self.squared_distances(unit, others)
        eps = jnp.finfo(squared.dtype).eps
        # A lattice's rounding grows with its side. That of explicit coordinates is unknown.
        return squared <= radius**2 * (1 + (4 * eps * max(self.shape) if self.shape else eps**0.5))

    def adjacent(self, unit: Array | int, others: Array | slice = slice(None)) -> Array:
        """Whether `others` are `unit` or its neighbours: the units in a bubble of radius 1."""
        return self.within(unit, 1.0, others)

    def edges(self) -> np.ndarray:
        """`[pairs, 2]`, each pair of neighbours once, the lower unit first."""
        from scipy.spatial import KDTree  # Slow to import.

        tree = KDTree(self.coordinates, boxsize=self.period)
        norm = 2 if self.metric == "euclidean" else np.inf
        pairs = tree.query_pairs(_REACH, norm, output_type="ndarray")
        pairs = pairs[np.lexsort(pairs.T[::-1])]
        return pairs[np.asarray(_adjacent(self, *pairs.T))]

    def check_neighbors(self) -> None:
        """Refuse coordinates so widely spaced that measures of adjacency would mean nothing."""
        if self.shape is None and self.units > 1 and not len(self.edges()):
            raise ValueError("no two units of this grid are neighbors; place neighbors 1 apart")

    def arrange(self, values: ArrayLike) -> np.ndarray:
        """`[..., units]` values as `[..., rows, columns]`, or unchanged if there is no lattice."""
        array = np.asarray(values)
        return array.reshape(*array.shape[:-1], *(self.shape or (self.units,)))

    def neighborhood(self, kind: str, winner: Array | int, radius: Array | float) -> Array:
        """`[units]`, h(k, winner): `exp(-g^2 / (2 r^2))` or `g <= r`, at grid distance g."""
        if kind == "bubble":
            return self.within(winner, radius).astype(float)
        return decay(self.squared_distances(winner) * (0.5 / jnp.maximum(radius**2, 1e-30)))

    def __repr__(self) -> str:
        if self.shape is None:
            return f"Grid.from_coordinates({self.units} units, metric={self.metric!r})"
        rows, columns = self.shape
        metric = "" if self.metric == "euclidean" else f", metric={self.metric!r}"
        return f"Grid.{self.kind}({rows}, {columns}, toroidal={self.toroidal}{metric})"


_adjacent = jax.jit(Grid.adjacent)
