"""A map's clusters are those of its rows."""

from pathlib import Path

import numpy as np
import pytest
from handmade import run_of
from sklearn.cluster import AgglomerativeClustering
from sklearn.metrics import adjusted_rand_score

import jaxcomp as jc
from jaxcomp import Grid, maps

THREE_GROUPS = Path(__file__).parent / "fixtures" / "three_groups.csv"


@pytest.mark.parametrize("clusters", [2, 5, 17])
def test_wards_method_agrees_with_scikit_learn(clusters):
    rng = np.random.default_rng(0)
    weights = rng.normal(size=(60, 3)).astype(np.float32)
    run, ward = run_of(jc.WTA(), weights), AgglomerativeClustering(clusters)
    assert adjusted_rand_score(maps.cluster_units(run, clusters), ward.fit_predict(weights)) == 1
    units = rng.integers(40, size=300)
    found = maps.cluster_units(run, clusters, weights[units])
    assert adjusted_rand_score(found[units], ward.fit_predict(weights[units])) == 1


def test_empty_units_join_the_nearest_and_make_no_cluster():
    run = run_of(jc.WTA(), [[0], [1], [50], [3], [-1]])
    assert maps.cluster_units(run, 2, [[0], [1], [3]]).tolist() == [0, 0, 1, 1, 0]
    assert maps.cluster_units(run, 2, [[0]]).tolist() == [0, 0, 1, 0, 0]


def test_a_map_of_250_by_250_is_clustered_and_keeps_one_outlying_unit():
    weights = np.random.default_rng(0).normal(size=(62_500, 2))
    weights[30_000:] += 20
    weights[-1] = -1000
    found = maps.cluster_units(run_of(jc.SOM(Grid.hexagonal(250, 250)), weights), 3)
    assert np.bincount(found).tolist() == [30_000, 32_499, 1]
