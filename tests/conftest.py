import os

import jax
import numpy as np
import pytest
from hypothesis import settings
from sklearn.datasets import load_iris

os.environ["MPLBACKEND"] = "agg"
settings.register_profile("quick", max_examples=20, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture
def float64():
    with jax.enable_x64(True):
        yield


@pytest.fixture(scope="session")
def iris():
    """Fisher's iris, jittered so that no two distances tie."""
    X, y = load_iris(return_X_y=True)
    return X + np.random.default_rng(0).normal(0, 0.01, X.shape), y
