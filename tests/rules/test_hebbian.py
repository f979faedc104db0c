"""The Hebbian rules: their equations, defaults and curves."""

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose
from sklearn.datasets import load_breast_cancer, load_wine
from sklearn.decomposition import PCA

import jaxcomp as jc

CROSS = np.array([[2.0, 0], [-2, 0], [0, 1], [0, -1]])


def with_spectrum(*values):
    """Rows whose `<x x^T>` is exactly `diag(values)`."""
    return np.diag(np.sqrt(len(values) * np.array(values, float)))


def step(rule, weights, x):
    return np.asarray(rule.update(rule.init(weights), x).weights)


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        (jc.Hebb, [[1.2, 0.1], [1.3, 1.15]]),
        (jc.Oja, [[1.0, 0.1], [0.85, 0.7]]),
        (jc.Sanger, [[1.0, 0.1], [0.55, 0.7]]),
        (jc.OjaSubspace, [[0.7, -0.2], [0.55, 0.7]]),
    ],
)
def test_a_step_worked_by_hand(rule, expected):
    # y = (2, 3), so the units move by 0.1 and 0.15 times x less what the rule subtracts.
    assert_allclose(step(rule(0.05), [[1, 0], [1, 1]], [2, 1]), expected, atol=1e-6)


numbers = st.floats(-2, 2)


@given(arrays(float, (3, 4), elements=numbers), arrays(float, 4, elements=numbers))
def test_steps_equal_the_matrix_forms_and_keep_the_norm_identity(W, x):
    y, a = W @ x, 0.1
    with jax.enable_x64(True):
        sanger, subspace, oja = (
            step(rule(a), W, x) for rule in (jc.Sanger, jc.OjaSubspace, jc.Oja)
        )
    assert_allclose(sanger, W + a * (np.outer(y, x) - np.tril(np.outer(y, y)) @ W), atol=1e-10)
    assert_allclose(subspace, W + a * (np.outer(y, x) - np.outer(y, y) @ W), atol=1e-10)
    q, before, after = a * y**2, np.sum(W**2, axis=1), np.sum(oja**2, axis=1)
    assert_allclose(2 - after, (2 - before) * (1 - q) ** 2 + q * (2 - a * x @ x), atol=1e-8)


def test_the_default_rate_is_relative_to_the_mean_energy_and_capped():
    rule = jc.Oja(relative_rate=0.4)
    state = rule.init([[1.0, 0]])
    for _ in range(3):
        state = rule.update(state, [0, 0])
    assert_allclose(state.weights, [[1, 0]])
    # The mean energy is now 2/4, so the rate would be 0.8 but for its cap of 0.5/2.
    assert_allclose(rule.update(state, [1, 1]).weights, [[1, 0.25]])
    assert_allclose(step(rule, [[1.0, 0]], [1, 1]), [[1, 0.2]])


@pytest.mark.parametrize(
    ("X", "answer"), [(CROSS, [1, 0]), (100 * CROSS, [1, 0]), (CROSS + np.array([0, 10]), [0, 1])]
)
def test_oja_finds_the_uncentered_top_eigenvector_at_any_scale(X, answer):
    assert_allclose(np.abs(jc.train(jc.Oja(), X).state.weights[0]), answer, atol=0.01)


def test_an_overflow_is_reported_and_never_returned():
    with pytest.warns(jc.DivergenceWarning, match="overflowed"):
        run = jc.train(jc.Oja(0.01), 100 * CROSS, steps=10)
    assert run.diverged
    assert np.isfinite(run.state.weights).all()


def test_hebb_turns_to_the_top_eigenvector_as_it_diverges():
    with pytest.warns(jc.DivergenceWarning):
        run = jc.train(jc.Hebb(), CROSS)
    assert 100 < run.history.norm[-1] < np.exp(10)
    assert run.history.angle[-1] < 0.02


@pytest.mark.parametrize(("load", "units"), [(load_wine, 4), (load_breast_cancer, 5)])
def test_sangers_defaults_find_components_ten_thousand_times_fainter_than_the_first(load, units):
    X = load().data
    run = jc.train(jc.Sanger(), X - X.mean(axis=0), units=units)
    overlaps = run.state.weights @ PCA(units).fit(X).components_.T
    assert_allclose(np.abs(overlaps), np.eye(units), atol=0.02)
    assert run.history.angle[-1] < 0.02


def test_the_subspace_rule_finds_an_orthonormal_basis_of_the_top_components(iris):
    X = iris[0] - iris[0].mean(axis=0)
    run = jc.train(jc.OjaSubspace(), X, units=3)
    W, top = np.asarray(run.state.weights), PCA(3).fit(X).components_
    assert_allclose(W @ W.T, np.eye(3), atol=0.005)
    assert_allclose(W.T @ W, top.T @ top, atol=0.005)
    assert run.history.angle[-1] < 0.005


@pytest.mark.parametrize(
    ("rule", "values", "start", "degrees"),
    [
        (jc.Oja, (3, 2, 1), [[1, 1, 0], [1, 0, 0]], 45),
        (jc.Oja, (3, 2.95, 1), [[1, 1, 0], [0, 3**0.5, 1]], 30),
        (jc.Sanger, (3, 2, 1), [[-1, 0, 0], [0, 1, 1]], 45),
        (jc.Sanger, (3, 2, 1), [[0, 1, 0], [1, 0, 0]], 90),
        (jc.Sanger, (3, 3, 1), [[0, 1, 0], [1, 0, 0]], 0),
        (jc.OjaSubspace, (3, 2, 1), [[0, 1, 0], [1, 1, 0]], 0),
        (jc.OjaSubspace, (3, 2, 1), [[1, 0, 0], [1, 0, 0.01]], 90),
        (jc.OjaSubspace, (3, 2, 2), [[1, 0, 0], [0, 1, 1]], 0),
    ],
)
def test_the_angle_curve_judges_each_rule_by_its_own_goal(rule, values, start, degrees):
    run = jc.train(rule(0.0), with_spectrum(*values), start=start, steps=1)
    assert np.degrees(run.history.angle[-1]) == pytest.approx(degrees, abs=0.01)


@pytest.mark.parametrize("rule", [jc.Oja, jc.Sanger, jc.OjaSubspace])
@pytest.mark.parametrize("values", [(2, 2, 0.5), (1, 1, 1), (2, 1.99, 1.98), (1, 0, 0)])
def test_ties_and_missing_rank_cost_no_extra_steps(rule, values):
    run = jc.train(rule(), with_spectrum(*values), units=2)
    assert run.state.step <= 30_000
    assert run.history.angle[-1] < 0.01
    assert not run.diverged


def test_folds_with_fewer_rows_than_features_each_have_their_own_goal():
    X = np.random.default_rng(0).normal(size=(5, 8)) + 2
    assert (jc.sweep(jc.Oja(), X, folds=2, checkpoints=1).angle < 0.01).all()


@pytest.mark.parametrize(
    ("rule", "X", "units", "message"),
    [
        (jc.Oja, 0 * CROSS, 1, "all zero"),
        (jc.Sanger, CROSS, 3, "each of the 2 features, not 3"),
        (jc.OjaSubspace, CROSS, 3, "each of the 2 features, not 3"),
        (jc.Sanger, with_spectrum(1, 0.1, 1e-7), 3, "eigenvalue 3 .* at most 2 units"),
        (jc.OjaSubspace, with_spectrum(1, 1e-6, 1e-7), 2, "would need about .* steps"),
    ],
)
def test_what_cannot_be_learned_is_refused(rule, X, units, message):
    with pytest.raises(ValueError, match=message):
        jc.train(rule(), X, units=units)


def test_only_one_kind_of_rate_may_be_given():
    with pytest.raises(ValueError, match="not both"):
        jc.Oja(learning_rate=0.01, relative_rate=0.1)
