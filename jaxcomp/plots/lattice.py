"""A map's units as hexagons or squares, with row 0 at the top."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection

from jaxcomp.grid import Grid
from jaxcomp.rules.som import Map
from jaxcomp.training.view import Trained, View

#: For each kind of grid, a cell's number of corners and their distance from its center.
_CELLS = {"hexagonal": (6, 3**-0.5), "rectangular": (4, 2**-0.5), "explicit": (24, 0.5)}
#: The color of a unit that has nothing to show.
BLANK = "0.93"


def grid_of(run: Trained) -> Grid:
    """A map's grid, if it can be drawn."""
    grid = View.of(run).rule(Map).grid
    if len(grid.axes) > 2:
        raise ValueError(f"only a grid of one or two dimensions can be drawn, not {len(grid.axes)}")
    return grid


def centers(grid: Grid) -> np.ndarray:
    """`[units, 2]`, where each unit lies in the picture."""
    return np.pad(grid.coordinates, ((0, 0), (0, 2 - len(grid.axes))))


def draw_cells(ax: Axes, grid: Grid, **style: Any) -> PolyCollection:
    """Draw a cell for each unit, and fit the axes to them."""
    corners, reach = _CELLS[grid.kind]
    angles = 2 * np.pi * (np.arange(corners) + 0.5) / corners
    outline = reach * np.stack([np.cos(angles), np.sin(angles)], axis=1)
    polygons = centers(grid)[:, None] + outline[None]
    style = {"edgecolors": "white" if grid.side <= 40 else "face", "linewidths": 0.3} | style
    drawn = PolyCollection(list(polygons), **style)
    ax.add_collection(drawn)
    (left, top), (right, bottom) = polygons.min(axis=(0, 1)), polygons.max(axis=(0, 1))
    ax.set(xlim=(left, right), ylim=(bottom, top), aspect="equal", xticks=[], yticks=[])
    ax.spines[:].set_visible(False)
    return drawn
