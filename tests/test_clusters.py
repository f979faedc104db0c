"""A map's clusters are those of its rows."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from handmade import run_of
from sklearn.cluster import AgglomerativeClustering
from sklearn.metrics import adjusted_rand_score

import jaxcomp as jc
from jaxcomp import Grid, maps
from jaxcomp.estimators import SelfOrganizingMap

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


def test_three_groups_of_twenty(run, tmp_path):
    report = run(f"fit {THREE_GROUPS} --clusters 3 --out {tmp_path / 'm'}").out
    assert [line.split()[1] for line in report.splitlines()[-3:]] == ["20"] * 3
    X, groups = pd.read_csv(THREE_GROUPS), np.arange(60) // 20
    model, bare = jc.load(tmp_path / "m"), jc.train(jc.SOM(Grid.hexagonal(6, 6)), X)
    assert adjusted_rand_score(model.predict(X), groups) == 1
    assert maps.cluster_units(model, 3).tolist() == model.unit_clusters_.tolist()
    found = maps.cluster_rows(bare, X, 3)
    assert adjusted_rand_score(found, groups) == 1
    assert maps.cluster_rows(bare, X[-1:], 3) == found[-1]


def test_a_stream_is_clustered_by_more_than_its_last_batch():
    X = np.loadtxt(THREE_GROUPS, delimiter=",", skiprows=1)
    model, rng = (
        SelfOrganizingMap(6, 6, n_clusters=3, steps=1800, random_state=0),
        np.random.default_rng(0),
    )
    for _ in range(30):
        model.partial_fit(rng.permutation(X))
    assert np.bincount(model.partial_fit(X[:1]).predict(X)).tolist() == [20, 20, 20]


def test_a_tight_group_of_one_row_in_a_thousand_stays_a_cluster():
    groups = np.repeat([0, 1, 2], [4995, 4995, 10])
    X = np.random.default_rng(0).normal(size=(10_000, 2)) * np.array([1, 1, 0.05])[groups, None]
    X += np.array([[0, 0], [10, 0], [0, 25]])[groups]
    model = SelfOrganizingMap(n_clusters=3, standardize=True, random_state=0).fit(X)
    assert adjusted_rand_score(model.labels_, groups) == 1
