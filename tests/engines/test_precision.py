"""Float32 must choose the winners that float64 does."""

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jaxcomp as jc


def codebook(weights):
    """A run that holds these weights."""
    return jc.train(jc.WTA(0.0), weights, start=weights, steps=1)


def exact_winners(X, weights):
    return ((X[:, None].astype(float) - weights) ** 2).sum(axis=-1).argmin(axis=1)


def far_groups(rows, offset, seed):
    signs = np.where(np.arange(rows) % 2, 1, -1)[:, None]
    return (offset * signs + np.random.default_rng(seed).normal(size=(rows, 16))).astype("f4")


@pytest.mark.parametrize(
    ("row", "weights", "error"),
    [
        (np.uint8(200), np.array([10, 190], np.uint8), 10),
        (np.uint8(200), np.array([8, 190], np.uint8), 10),
        (10000.75, [10000.0, 10001.0], 0.25),
        (10001.0, [10000.0, 10001.0], 0),
    ],
)
@pytest.mark.parametrize("features", [1, 16])
def test_the_second_unit_wins(row, weights, error, features):
    X, start = np.full((1, features), row), np.repeat(np.array(weights)[:, None], features, 1)
    run = jc.train(jc.WTA(0.0), X, start=start, steps=1)
    assert run.predict(X).tolist() == [1]
    assert run.history.quantization_error[-1] == error * features**0.5


@pytest.mark.parametrize("offset", [0, 10, 1000, 10_000])
def test_predict_on_groups_far_apart(offset):
    X, weights = far_groups(9000, offset, 0), far_groups(64, offset, 1)
    assert np.mean(codebook(weights).predict(X) == exact_winners(X, weights)) > 0.999


@pytest.mark.parametrize(
    "engine", ["auto", "plain", "stacked", "wide", "columns", "blocked", "ganged", "kernel"]
)
@pytest.mark.parametrize("offset", [0, 10_000])
def test_training_on_groups_far_apart(engine, offset, engines_run):
    class Tally(jc.GainRule):
        """Moves nothing, and counts the winners that match the label."""

        supervised = True

        def initial_memory(self, weights):
            return jax.numpy.zeros((), int)

        def gains(self, distances, label, state):
            winner = jc.nearest(distances)
            return jc.Gains(0.0, winner, state.memory + (state.labels[winner] == label))

    X, weights = far_groups(2000, offset, 0), far_groups(64, offset, 1)
    start = Tally().init(weights, np.arange(64))
    job = {"start": start, "steps": 2000, "engine": engine}
    if offset and engine in ("blocked", "ganged"):
        with pytest.raises(ValueError, match=f"the {engine} engine cannot .* round too coarsely"):
            jc.train(Tally(), X, exact_winners(X, weights), **job)
        return
    assert jc.train(Tally(), X, exact_winners(X, weights), **job).state.memory >= 0.99 * 2000
    assert engine == "auto" or engine in engines_run


@given(seed=st.integers(0, 999), rows=st.integers(1, 700))
def test_ties_go_to_the_lowest_unit_in_any_batch(seed, rows):
    rng = np.random.default_rng(seed)
    X, weights = rng.integers(3, size=(rows, 16)), rng.integers(3, size=(64, 16))
    np.testing.assert_array_equal(codebook(weights).predict(X), exact_winners(X, weights))
