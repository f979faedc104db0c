"""U-matrices, planes, hits, labels and clusters."""

import numpy as np
import pytest
from handmade import run_of

import jaxcomp as jc
from jaxcomp import Grid, maps, metrics


def line(*weights):
    return run_of(jc.SOM(Grid.rectangular(1, len(weights))), np.array(weights)[:, None])


def test_the_u_matrix_by_hand():
    np.testing.assert_allclose(maps.u_matrix(line(0, 1, 3)), [[1, 1.5, 2]])
    assert maps.u_matrix(line(7, 7, 7)).tolist() == [[0, 0, 0]]
    assert maps.u_matrix(line(7)).tolist() == [[0]]
    hexagonal = maps.u_matrix(run_of(jc.SOM(Grid.hexagonal(3, 4)), np.arange(12)[:, None]))
    assert (hexagonal[0, 0], hexagonal[1, 1]) == (2.5, 3.0)


def test_the_u_matrix_under_cosine_ignores_length():
    run = run_of(jc.SOM(Grid.rectangular(1, 3), distance="cosine"), [[1, 0], [9, 0], [0, 2]])
    np.testing.assert_allclose(maps.u_matrix(run), [[0, 0.5, 1]], atol=1e-6)


def test_a_grid_without_neighbors_has_no_u_matrix_or_topographic_error():
    run = run_of(jc.SOM(Grid.from_coordinates([[0], [2], [4]])), [[0], [1], [2]])
    with pytest.raises(ValueError, match="place neighbors 1 apart"):
        maps.u_matrix(run)
    with pytest.raises(ValueError, match="place neighbors 1 apart"):
        metrics.topographic_error(run, [[0]])


@pytest.mark.parametrize(
    ("grid", "pair", "error"),
    [
        (Grid.hexagonal(3, 4), (1, 5), 0),
        (Grid.hexagonal(3, 4), (0, 5), 1),
        (Grid.rectangular(2, 2), (0, 3), 1),
        (Grid.rectangular(2, 2, metric="chebyshev"), (0, 3), 0),
        (Grid.rectangular(1, 4), (0, 3), 1),
        (Grid.rectangular(1, 4, toroidal=True), (0, 3), 0),
    ],
)
def test_topographic_error_follows_the_grids_adjacency(grid, pair, error):
    weights = np.full((grid.units, 1), 100)
    weights[list(pair), 0] = 0, 1
    assert metrics.topographic_error(run_of(jc.SOM(grid), weights), [[0.2]]) == error


def test_unit_5_of_a_2_by_3_map_is_row_1_column_2():
    run = run_of(jc.SOM(Grid.rectangular(2, 3)), np.arange(12).reshape(6, 2))
    assert maps.component_planes(run)[:, 1, 2].tolist() == [10, 11]
    assert maps.hits(run, [[10, 11], [10, 12]]).tolist() == [[0, 0, 0], [0, 0, 2]]


def test_an_empty_unit_takes_the_label_of_the_nearest_prototype():
    run, X, y = line(9, 0, 10, 1), [[0], [0.1], [0.2], [10]], ["dog", "cat", "dog", "ant"]
    assert maps.class_hits(run, X, y).tolist() == [[0, 0, 0], [0, 1, 2], [1, 0, 0], [0, 0, 0]]
    labels = maps.label_units(run, X, y)
    assert labels.tolist() == ["ant", "dog", "ant", "dog"]
    assert labels[run.predict([[1.1]])] == "dog"


def test_large_integer_labels_come_back_unchanged():
    labels = maps.label_units(line(9, 0, 10, 1), [[0], [10]], [2**40, 2**41])
    assert labels.tolist() == [2**41, 2**40, 2**41, 2**40]


@pytest.mark.parametrize("kind", [jc.SOM, jc.BatchSOM])
def test_each_row_gets_a_cluster(kind):
    X = np.array([0, 0.1, 0.2, 10, 10.1, 10.2])[:, None]
    run = jc.train(kind(Grid.rectangular(3, 3)), X)
    assert maps.hits(run, X).sum() == len(run.predict(X)) == 6
    found = maps.cluster_rows(run, [*X, [9.9]], 2)
    assert (found == found[0]).tolist() == [True] * 3 + [False] * 4


def test_clusters_are_numbered_as_first_met():
    run = line(50, 0, 51, 20)
    assert maps.cluster_units(run, 3).tolist() == [0, 1, 0, 2]
    assert maps.cluster_units(run, 1).tolist() == [0, 0, 0, 0]
    assert maps.cluster_units(line(7, 7, 7), 3).tolist() == [0, 1, 2]
    with pytest.raises(ValueError, match="at most the 4 units, not 5"):
        maps.cluster_units(run, 5)


def test_the_wrong_kind_of_run_is_named():
    run = run_of(jc.WTA(), [[0], [1]])
    assert maps.hits(run, [[0.9]]).tolist() == [0, 1]
    with pytest.raises(TypeError, match="SOM or BatchSOM, not of WTA"):
        maps.u_matrix(run)
    with pytest.raises(TypeError, match="train returns, not State"):
        maps.hits(run.state, [[0]])
