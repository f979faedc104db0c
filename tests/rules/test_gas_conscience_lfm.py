import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import jaxcomp as jc

SQUARE = np.random.default_rng(0).random((1000, 2))
SCATTER = np.random.default_rng(1).normal(size=(16, 2))

update = jax.jit(lambda rule, state, x: rule.update(state, x))


def test_neural_gas_step():
    rule = jc.NeuralGas(learning_rate=0.5, radius=1 / np.log(2))
    state = rule.update(rule.init([[8.0], [-1.0], [2.0]]), [0.0])
    # Ranks 2, 0, 1 give gains 1/8, 1/2, 1/4.
    assert_allclose(state.weights[:, 0], [7.0, -0.5, 1.5], rtol=1e-6)


def test_neural_gas_with_no_radius_moves_only_the_first_of_tied_winners():
    rule = jc.NeuralGas(learning_rate=0.5, radius=0)
    state = rule.update(rule.init([[8.0], [-2.0], [2.0]]), [0.0])
    assert_array_equal(state.weights[:, 0], [8, -1, 2])


@pytest.mark.parametrize("units", [1, 7, 300])
@given(seed=st.integers(0, 1000))
def test_neural_gas_ranks_as_a_stable_sort_does(units, seed):
    w = np.random.default_rng(seed).integers(1, 5, (units, 1)).astype(float)
    rule = jc.NeuralGas(learning_rate=0.5, radius=100)
    ranks = np.argsort(np.argsort(w[:, 0], kind="stable"))
    state = update(rule, rule.init(w), np.zeros(1))
    assert_allclose(state.weights, w * (1 - 0.5 * np.exp(-ranks[:, None] / 100)), rtol=1e-6)


def test_neural_gas_memory_grows_only_with_the_units():
    rule, units = jc.NeuralGas(), 5000
    compiled = update.lower(rule, rule.init(np.zeros((units, 2))), np.zeros(2)).compile()
    assert compiled.memory_analysis().temp_size_in_bytes < 100 * units


@pytest.mark.parametrize(
    ("strength", "weights", "shares"),
    [
        (0, [0.5, 3.0], [0.85, 0.15]),  # 1 < 9
        (1, [0.5, 3.0], [0.85, 0.15]),  # 0.8 * 1 < 0.2 * 9
        (2, [1.0, 1.5], [0.6, 0.4]),  # 0.64 * 1 > 0.04 * 9
    ],
)
def test_conscience_step(strength, weights, shares):
    rule = jc.Conscience(learning_rate=0.5, strength=strength, patience=1.5)
    start = rule.init([[1.0], [3.0]])
    assert_array_equal(start.memory, [0.5, 0.5])
    state = rule.update(start.replace(memory=jnp.array([0.8, 0.2])), [0.0])
    assert_array_equal(state.weights[:, 0], weights)
    assert_allclose(state.memory, shares, rtol=1e-6)


def test_conscience_with_no_strength_ignores_a_share_of_zero():
    rule = jc.Conscience(learning_rate=0.5, strength=0)
    start = rule.init([[3.0], [1.0]]).replace(memory=jnp.array([1.0, 0.0]))
    assert_array_equal(rule.update(start, [0.0]).weights[:, 0], [3, 0.5])


def test_a_distant_start_kills_all_but_one_unit_of_wta():
    run = jc.train(jc.WTA(), SQUARE, start=3 + 0.1 * SCATTER)
    assert run.history.dead_units[-1] == 15


@pytest.mark.parametrize("rule", [jc.Conscience(), jc.NeuralGas()], ids=["conscience", "gas"])
@pytest.mark.parametrize("distance", [3, 1e3, 1e6])
def test_defaults_revive_every_unit(rule, distance):
    run = jc.train(rule, SQUARE, start=distance * (1 + SCATTER / 30))
    winners = run.predict(SQUARE)
    assert len(set(winners)) == 16
    distortion = np.sum((SQUARE - run.state.weights[winners]) ** 2, axis=1).mean()
    assert distortion < 1.05 / 96  # A 4 x 4 grid has 1/96.


@pytest.mark.parametrize(
    "rule",
    [jc.Conscience(), jc.NeuralGas(radius=jc.exponential(50, 0.01))],
    ids=["conscience", "gas"],
)
def test_a_hundred_distant_units_all_come_to_life(rule):
    start = np.random.default_rng(2).normal(1000, 30, (100, 2))
    assert len(set(jc.train(rule, SQUARE, start=start).predict(SQUARE))) == 100


@pytest.mark.parametrize("scale", [2.0**-20, 2.0**20])
def test_conscience_does_not_depend_on_the_scale(scale, float64):
    plain, scaled = (
        jc.train(jc.Conscience(), factor * SQUARE, start=factor * (3 + SCATTER)).state.weights
        for factor in (1, scale)
    )
    assert_allclose(scaled / scale, plain, rtol=1e-12)


def test_conscience_with_more_units_than_rows_still_finds_each_row():
    X = np.array([[0.0, 0.0], [0.0, 0.0], [1.0, 0.0], [5.0, 5.0]])
    run = jc.train(jc.Conscience(), X, start=50 + SCATTER)
    assert_allclose(run.state.weights[run.predict(X)], X, atol=0.01)


def test_conscience_refuses_activations():
    with pytest.raises(ValueError, match="Conscience's distance"):
        jc.Conscience(distance="dot")


@pytest.mark.parametrize(
    ("label", "weights"),
    [
        (0, [1, 2, 4, 8]),  # The winner is right.
        (1, [1.5, 2, 2, 8]),  # The nearest right unit is only third, and the second stays.
        (2, [1, 2, 4, 8]),  # No unit is right.
    ],
)
def test_lfm_step(label, weights):
    rule = jc.LFM(learning_rate=0.5)
    state = rule.update(rule.init([[1.0], [2.0], [4.0], [8.0]], [0, 0, 1, 1]), [0.0], label)
    assert_array_equal(state.weights[:, 0], weights)


def test_lfm_corrects_mistakes(iris):
    accuracy = jc.train(jc.LFM(), *iris, units=3, checkpoints=[0]).history.accuracy
    assert accuracy[0] < 0.94
    assert accuracy[-1] > 0.96
