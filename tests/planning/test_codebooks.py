import functools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jaxcomp as jc
from jaxcomp.core import devices
from jaxcomp.planning import codebooks


@pytest.mark.parametrize("name", [*codebooks.METHODS, "pca"])
@given(rows=st.sampled_from([5, 200, 1200]), units=st.integers(1, 12), features=st.integers(1, 9))
def test_a_seeds_start_is_the_same_alone_as_among_others(name, rows, units, features):
    # Whole numbers tie, so the least change in rounding would show.
    X = np.random.default_rng(rows).integers(4, size=(rows, features)).astype("f4")
    plane = functools.partial(codebooks.principal_plane, grid=jc.Grid.hexagonal(2, units))

    def made(seeds):
        jobs = [
            ([(np.arange(seed % 2, rows), units)], np.random.default_rng(seed)) for seed in seeds
        ]
        return codebooks.METHODS.get(name, plane)(X, jobs)

    np.testing.assert_allclose(made(range(6)), [made([n])[0] for n in range(6)], atol=1e-12)


def test_kmeans_finds_the_means_of_separate_groups():
    rng = np.random.default_rng(0)
    groups = rng.normal(size=(3, 50, 2)) + 100 * np.arange(3)[:, None, None]
    for found in codebooks.kmeans(
        np.concatenate(groups), [([(np.arange(150), 3)], one) for one in rng.spawn(4)]
    ):
        np.testing.assert_allclose(found[np.argsort(found[:, 0])], groups.mean(axis=1))


def test_kmeans_gives_one_start_on_every_device_though_rows_tie(monkeypatch):
    X = np.random.default_rng(0).integers(3, size=(1500, 4)).astype("f4")
    groups = [(np.arange(3), 3), (np.arange(3, 1300), 7), (np.arange(1300, 1500), 90)]

    def made():
        return codebooks.kmeans(X, [(groups, np.random.default_rng(seed)) for seed in range(20)])

    with devices.host():
        by_numpy = made()
    monkeypatch.setattr(devices, "on_cpu", lambda: False)
    np.testing.assert_allclose(made(), by_numpy, atol=1e-12)
