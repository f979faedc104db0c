import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jaxcomp as jc
from jaxcomp.planning import codebooks


@pytest.mark.parametrize("name", codebooks.METHODS)
@given(rows=st.sampled_from([5, 200, 1200]), units=st.integers(1, 12), features=st.integers(1, 9))
def test_a_seeds_start_is_the_same_alone_as_among_others(name, rows, units, features):
    # Whole numbers tie, so the least change in rounding would show.
    X = np.random.default_rng(rows).integers(4, size=(rows, features)).astype("f4")
    shape = jc.Grid.hexagonal(2, units) if name == "pca" else units

    def made(seeds):
        return codebooks.METHODS[name](X, shape, [np.random.default_rng(seed) for seed in seeds])

    np.testing.assert_array_equal(made(range(6)), np.concatenate([made([n]) for n in range(6)]))


def test_kmeans_finds_the_means_of_separate_groups():
    rng = np.random.default_rng(0)
    groups = rng.normal(size=(3, 50, 2)) + 100 * np.arange(3)[:, None, None]
    for found in codebooks.kmeans(np.concatenate(groups), 3, rng.spawn(4)):
        np.testing.assert_allclose(found[np.argsort(found[:, 0])], groups.mean(axis=1))
