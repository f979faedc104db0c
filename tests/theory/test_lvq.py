"""The predictions for LVQ, against independently computed values and simulations."""

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal, assert_array_less

import jaxcomp as jc
from jaxcomp.theory import lvq

N = 200
EQUAL = lvq.TwoGaussians(N, prior=0.8)
UNEQUAL = lvq.TwoGaussians(N, prior=0.8, variances=(0.25, 0.81))
SHORT, ALIGNED = 0.01 * np.eye(N)[2:4], 0.5 * np.eye(N)[:2]
RULES = {"LVQ1": jc.LVQ1(), "LFM": jc.LFM(), "LVQ+/-": jc.LVQ21(window=1), "WTA": jc.WTA()}


@pytest.mark.parametrize(
    ("model", "name", "rate", "start", "errors"),
    [
        (EQUAL, "LVQ1", 1, SHORT, {2: 0.3075, 10: 0.2107, 50: 0.1722}),
        (EQUAL, "LFM", 1, SHORT, {2: 0.3198, 10: 0.2530, 50: 0.2300}),
        (EQUAL, "LVQ+/-", 1, SHORT, {2: 0.1917, 10: 0.2, 50: 0.2}),
        (EQUAL, "WTA", 1, ALIGNED, {2: 0.3539, 10: 0.4059}),
        (UNEQUAL, "LVQ1", 0.5, SHORT, {10: 0.1213}),
        (UNEQUAL, "LFM", 0.5, SHORT, {10: 0.1564}),
    ],
)
def test_learning_curves(model, name, rate, start, errors):
    times = np.array(list(errors))
    predicted = model.learning_curve(name, rate, start, times)
    assert_allclose(predicted.error, list(errors.values()), atol=1e-4)
    rule = RULES[name].replace(learning_rate=rate / N)
    results = jc.sweep(
        rule,
        model,
        start=rule.init(start, [0, 1]),
        steps=N * times[-1],
        seeds=50,
        checkpoints=N * times,
        curves=[],
        trajectory=True,
    )
    R, Q, error = (runs.mean(axis=0) for runs in model.overlaps(results.trajectory))
    assert_allclose(error, predicted.error, atol=0.01)
    # By time 50 LVQ+/- has grown by e^30, so that small differences in its rate have compounded.
    share = np.where((name == "LVQ+/-") & (times == 50), 0.12, 0.06)[:, None, None]
    for simulated, expected in (R, predicted.R), (Q, predicted.Q):
        assert_array_less(abs(simulated - expected), 0.03 + share * abs(expected))


def test_the_error_is_that_of_the_samples():
    model = lvq.TwoGaussians(3, offset=1.5, prior=0.7, variances=[0.5, 2])
    X, y = jax.vmap(model)(jax.random.split(jax.random.key(0), 200_000))
    weights = np.array([[1, 0.2, 0.5], [0, 2, -0.3]])
    winners = np.linalg.norm(np.asarray(X)[:, None] - weights, axis=2).argmin(axis=1)
    assert model.overlaps(weights).error == pytest.approx(
        np.mean(winners != np.asarray(y)), abs=0.003
    )


def test_equal_prototypes_always_answer_with_the_first_class():
    assert EQUAL.overlaps(np.ones((2, N))).error == pytest.approx(0.2)


@pytest.mark.parametrize(
    ("model", "best"),
    [(EQUAL, 0.15814), (UNEQUAL, 0.08268), (lvq.TwoGaussians(offset=0, prior=0.3), 0.3)],
)
def test_best_error(model, best):
    assert model.best_error() == pytest.approx(best, abs=1e-5)


def line(key):
    class_key, noise_key = jax.random.split(key)
    label = (jax.random.uniform(class_key) >= 0.8).astype(int)
    return jax.random.normal(noise_key, (1,)) + 1 - 2 * label, label


def cloud(key):
    line_key, noise_key = jax.random.split(key)
    x, label = line(line_key)
    return jax.numpy.append(x, jax.random.normal(noise_key, (9,))), label


def largest_coordinates(rule, sampler, weights, checkpoints):
    """`[checkpoints]`, the median over 20 runs."""
    results = jc.sweep(
        rule,
        sampler,
        start=rule.init(weights, (weights[:, 0] < 0).astype(int)),
        steps=checkpoints[-1],
        seeds=20,
        checkpoints=checkpoints,
        curves=[],
        trajectory=True,
    )
    return abs(results.trajectory).max(["unit", "feature"]).median("seed").values


def test_with_no_window_a_prototype_runs_away():
    pair = np.array([[1.0], [-1.0]])
    early, late = largest_coordinates(jc.LVQ21(0.01, 1), line, pair, [1000, 4000])
    assert np.log(late / early) / 3000 == pytest.approx(lvq.runaway_rate(0.01, 0.8), rel=0.03)


@pytest.mark.parametrize(
    ("epsilon", "expected"), [(0, [1.5, 2.4, 5.6]), (0.1, [1.5, 1.8, 1.8]), (0.3, [1.5, 1.4, 1.4])]
)
def test_epsilon_stops_the_drift(epsilon, expected):
    weights = np.outer([1.5, 0.5, -0.5, -1.5], np.eye(10)[0])
    rule = jc.LVQ3(0.01, 0.3, epsilon)
    assert_allclose(largest_coordinates(rule, cloud, weights, [1000, 10**4, 10**5]), expected, 0.3)


@pytest.mark.parametrize("window", [0.1, 0.3, 1.0])
def test_the_rule_moves_for_just_the_samples_outside_the_balls(window, float64):
    rng = np.random.default_rng(0)
    pair, X = rng.normal(size=(2, 3)), rng.normal(size=(100_000, 3))
    rule = jc.LVQ21(window=window)
    after = jax.jit(jax.vmap(lambda x: rule.update(rule.init(pair, [0, 1]), x, 0).weights))(X)
    centers, radius = lvq.window_balls(pair, window)
    outside = (np.linalg.norm(X[:, None] - centers, axis=2) > radius).all(axis=1)
    assert_array_equal((np.asarray(after) != pair).any(axis=(1, 2)), outside)


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        (lvq.TwoGaussians, [1], "features must be"),
        (lvq.TwoGaussians, [2, 1, 1], "prior must be"),
        (lvq.TwoGaussians, [2, 1, 0.5, (1, 0)], "variances must be"),
        (EQUAL.overlaps, [np.ones((3, N))], "weights must be"),
        (EQUAL.learning_curve, ["LVQ3", 1, SHORT, [1]], "rule must be"),
        (EQUAL.learning_curve, ["LVQ1", 1, 0 * SHORT, [1]], "that differ"),
        (EQUAL.learning_curve, ["LVQ1", 1, SHORT, [2, 1]], "rising"),
        (EQUAL.learning_curve, ["LVQ+/-", 1, SHORT, [5000]], "overflows"),
        (lvq.window_balls, [SHORT, 0], "window must be"),
    ],
)
def test_bad_input(function, arguments, message):
    with pytest.raises(ValueError, match=message):
        function(*arguments)
