"""Where a map's units lie, and how strongly each follows the winner."""

import functools
from typing import Any, Self

import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import ArrayLike

from jaxcomp import checks
from jaxcomp.pytree import Pytree

NEIGHBORHOODS = ("gaussian", "bubble")


class Grid(Pytree):
    """The lattice of a Kohonen map. Units are numbered row by row, and neighbours are 1 apart.

    Attributes:
        axes: `[dimensions, units]`, the coordinates, one axis to a row.
        kind: "rectangular", "hexagonal" or "explicit".
        shape: `(rows, columns)`, or None for explicit coordinates.
        period: `[dimensions]`, the lengths after which a torus repeats, or None.
        metric: "euclidean" or "chebyshev".
    """

    axes: Any
    kind: str = "explicit"
    shape: tuple[int, int] | None = None
    period: Any = None
    metric: str = "euclidean"

    @classmethod
    def rectangular(cls, rows: int, columns: int, toroidal: bool = False) -> Self:
        """A square lattice. With `toroidal`, opposite edges meet."""
        return cls._lattice("rectangular", rows, columns, toroidal, shift=0.0, spacing=1.0)

    @classmethod
    def hexagonal(cls, rows: int, columns: int, toroidal: bool = False) -> Self:
        """A hexagonal lattice, with odd rows shifted right by a half."""
        if toroidal and rows % 2:
            raise ValueError(f"a hexagonal torus needs an even number of rows, not {rows}")
        return cls._lattice("hexagonal", rows, columns, toroidal, shift=0.5, spacing=0.75**0.5)

    @classmethod
    def from_coordinates(cls, coordinates: ArrayLike, metric: str = "euclidean") -> Self:
        """Units at `[units, dimensions]` coordinates, under the euclidean or chebyshev metric."""
        checks.choice("metric", metric, ("euclidean", "chebyshev"))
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

    def squared_distances(self, unit: Any) -> Array:
        """`[units]`, the squared grid distance from `unit` to each unit."""
        squares = []
        for dimension, axis in enumerate(jnp.asarray(self.axes)):
            offset = jnp.abs(axis - axis[unit])
            if self.toroidal:
                offset = jnp.minimum(offset, self.period[dimension] - offset)
            squares.append(offset**2)
        combine = jnp.add if self.metric == "euclidean" else jnp.maximum
        return functools.reduce(combine, squares)

    def within(self, unit: Any, radius: Any) -> Array:
        """`[units]`, whether each unit is at most `radius` from `unit`, allowing for rounding."""
        squared = self.squared_distances(unit)
        return squared <= radius**2 * (1 + jnp.finfo(squared.dtype).eps ** 0.5 / 4)

    def neighborhood(self, kind: str, winner: Any, radius: Any) -> Array:
        """`[units]`, h(k, winner): `exp(-g^2 / (2 r^2))` or `g <= r`, at grid distance g."""
        if kind == "bubble":
            return self.within(winner, radius).astype(float)
        return jnp.exp(self.squared_distances(winner) * (-0.5 / jnp.maximum(radius**2, 1e-30)))

    def __repr__(self) -> str:
        if self.shape is None:
            return f"Grid.from_coordinates({self.units} units, metric={self.metric!r})"
        return f"Grid.{self.kind}({self.shape[0]}, {self.shape[1]}, toroidal={self.toroidal})"
