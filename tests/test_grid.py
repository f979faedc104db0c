"""The geometry of grids, and their one definition of adjacency."""

import numpy as np
import pytest

from jaxcomp import Grid


def neighbors(grid):
    return np.bincount(grid.edges().ravel(), minlength=grid.units)


def test_hexagonal_neighbors_are_one_apart():
    grid = Grid.hexagonal(3, 4)
    first, second = grid.coordinates[grid.edges().T]
    np.testing.assert_allclose(np.linalg.norm(first - second, axis=1), np.ones(23), atol=1e-6)
    assert grid.arrange(neighbors(grid)).tolist() == [[2, 4, 4, 3], [5, 6, 6, 3], [2, 4, 4, 3]]
    assert len(Grid.hexagonal(4, 3).edges()) == 23


@pytest.mark.parametrize("radius", [1.0, 1.5])
def test_a_bubble_covers_exactly_the_adjacent_units(radius):
    grid = Grid.hexagonal(3, 4)
    bubble = grid.neighborhood("bubble", 5, radius)
    assert np.flatnonzero(bubble).tolist() == [1, 2, 4, 5, 6, 9, 10]
    np.testing.assert_array_equal(bubble, grid.adjacent(5))


@pytest.mark.parametrize(
    ("grid", "count"),
    [
        (Grid.hexagonal(4, 4, toroidal=True), 6),
        (Grid.rectangular(4, 4, toroidal=True), 4),
        (Grid.rectangular(4, 4, toroidal=True, metric="chebyshev"), 8),
        (Grid.hexagonal(1000, 3, toroidal=True), 6),
    ],
    ids=repr,
)
def test_every_unit_of_a_torus_has_all_its_neighbors(grid, count):
    assert set(neighbors(grid)) == {count}


def test_units_are_numbered_row_by_row():
    grid = Grid.rectangular(2, 3)
    assert grid.coordinates[5].tolist() == [2, 1]
    assert grid.arrange(np.arange(6))[1, 2] == 5


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Grid.hexagonal(3, 4, toroidal=True), "even number of rows"),
        (lambda: Grid.rectangular(0, 4), "rows must be"),
        (lambda: Grid.rectangular(2, 2, metric="manhattan"), "metric must be"),
        (lambda: Grid.from_coordinates([0, 1, 2]), r"\[units, dimensions\]"),
    ],
)
def test_a_bad_grid_is_refused(make, message):
    with pytest.raises(ValueError, match=message):
        make()


def test_a_bubble_allows_for_rounding_and_no_more():
    grid = Grid.hexagonal(8, 12)
    assert [grid.within(53, radius).sum() for radius in (1.732, 3**0.5)] == [7, 13]
    tall = Grid.hexagonal(3000, 3)
    assert {int(tall.adjacent(3 * row + 1).sum()) for row in range(1, 2999, 37)} == {7}


@pytest.mark.parametrize(
    "grid",
    [
        Grid.hexagonal(2, 2, toroidal=True),
        Grid.rectangular(1, 1, toroidal=True),
        Grid.rectangular(1, 5, toroidal=True),
        Grid.rectangular(3, 4, metric="chebyshev"),
        Grid.from_coordinates(np.random.default_rng(0).uniform(-2, 2, (30, 3))),
    ],
    ids=repr,
)
def test_edges_are_the_adjacent_pairs_in_order(grid):
    table = np.array([grid.adjacent(unit) for unit in range(grid.units)])
    assert grid.edges().tolist() == np.argwhere(np.triu(table, 1)).tolist()


def test_edges_take_work_in_proportion_to_the_units(monkeypatch):
    pairs, measure = [], Grid.squared_distances

    def counted(*arguments):
        distances = measure(*arguments)
        pairs.append(distances.size)
        return distances

    monkeypatch.setattr(Grid, "squared_distances", counted)
    edges = Grid.hexagonal(200, 200).edges()
    assert pairs == [len(edges)] == [200 * 199 + 199 * 399]
