import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import jaxcomp as jc

SCATTERED = np.random.default_rng(0).normal(size=(20, 2))


@pytest.fixture
def ax():
    return jc.plots.figure()[1]


@pytest.mark.parametrize(
    "weights",
    [
        SCATTERED,
        1e-12 * SCATTERED,
        1e9 + SCATTERED,
        np.array([[0, 0], [1, 0]]),
        np.array([[0, 0], [1, 1], [1, 1], [3, 3]]),
    ],
    ids=["scattered", "tiny", "far", "two", "in line and repeated"],
)
def test_each_border_is_as_far_from_two_units_and_no_nearer_to_any(weights, ax):
    assert jc.plots.voronoi(weights, ax=ax) is ax
    distinct = np.unique(weights, axis=0)
    middles = np.mean(ax.collections[-1].get_segments(), axis=1)
    distances = np.linalg.norm(middles[:, None] - distinct, axis=2)
    assert_allclose(*np.sort(distances)[:, :2].T, rtol=1e-5)
    assert set(np.argsort(distances)[:, :2].flat) == set(range(len(distinct)))
    assert np.ptp(ax.get_xlim()) < 2 * np.ptp(weights[:, 0])


def test_one_unit_has_no_border(ax):
    assert len(jc.plots.voronoi([[1, 2]], ax=ax).collections) == 1


def test_column_names_label_the_axes_as_text(ax):
    jc.plots.voronoi(SCATTERED[:3], pd.DataFrame(SCATTERED, columns=["$a^$", "b"]), ax)
    ax.figure.draw_without_rendering()
    assert (ax.get_xlabel(), ax.get_ylabel()) == (r"\$a^\$", "b")


def test_the_net_joins_grid_neighbors(ax):
    grid = jc.Grid.hexagonal(3, 4)
    jc.plots.map_net(2 * grid.coordinates, grid, SCATTERED, ax)
    links = np.array(ax.collections[-1].get_segments())
    assert_allclose(np.linalg.norm(links[:, 0] - links[:, 1], axis=1), np.full(23, 2))


def test_bad_input(ax):
    with pytest.raises(ValueError, match="2 features, not 3"):
        jc.plots.voronoi(np.eye(3), ax=ax)
    with pytest.raises(ValueError, match="finite"):
        jc.plots.voronoi([[0, np.nan]], ax=ax)
    with pytest.raises(ValueError, match="grid has 4 units, but weights has 20"):
        jc.plots.map_net(SCATTERED, jc.Grid.rectangular(2, 2), ax=ax)
    with pytest.raises(TypeError, match="Grid"):
        jc.plots.map_net(SCATTERED, SCATTERED, ax=ax)
