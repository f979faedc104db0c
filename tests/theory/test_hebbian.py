"""Each Hebbian prediction against worked numbers, and against the simulated rule."""

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import solve_ivp
from sklearn.datasets import load_wine

import jaxcomp as jc
from jaxcomp.theory import hebbian

VALUES = np.array([3.0, 1.0, 0.5])
TOP = np.eye(3)[0]
ROTATION = np.linalg.qr(np.random.default_rng(0).normal(size=(3, 3)))[0]
C = ROTATION.T @ np.diag(VALUES) @ ROTATION


def gaussian(key):
    return jax.random.normal(key, (3,)) * VALUES**0.5


def paths(rule, start, checkpoints, X=gaussian, seeds=256):
    """`[seeds, checkpoints, features]` weights of one unit, on independent draws."""
    results = jc.sweep(
        rule,
        X,
        start=[start],
        steps=checkpoints[-1],
        seeds=seeds,
        checkpoints=checkpoints,
        sampling="independent",
        curves=[],
        trajectory=True,
    )
    return results.trajectory.values[:, :, 0].astype(float)


def sine_squared(w, top=TOP):
    return np.sin(hebbian.angle(w, top)) ** 2


@pytest.mark.parametrize("rows", [2, 50])
def test_the_spectrum_rebuilds_the_uncentered_matrix(rows):
    X = np.random.default_rng(0).normal(2, 1, (rows, 5))
    values, vectors = hebbian.spectrum(X)
    assert (np.diff(values) <= 0).all()
    assert_allclose(vectors.T @ np.diag(values) @ vectors, X.T @ X / rows, atol=1e-12)


def test_angles_ignore_sign_and_length_and_resolve_tiny_ones():
    assert_allclose(hebbian.angle([[-2, 2, 0], [1, 1e-12, 0]], TOP), [np.pi / 4, 1e-12])
    assert hebbian.angle([3, 4, 5], np.eye(3)[:2]) == pytest.approx(np.pi / 4)


@pytest.mark.parametrize("start", [[0.1, 0.5, 0.5], [2.0, -1.0, 3.0]])
def test_the_closed_form_solves_the_mean_update(start):
    times = [0, 0.1, 1, 3]
    solved = solve_ivp(
        lambda _, w: hebbian.mean_update(C, w), (0, 3), start, t_eval=times, rtol=1e-10, atol=1e-12
    )
    assert_allclose(hebbian.flow(C, start, times), solved.y.T, atol=1e-8)


def test_the_flow_ends_at_the_best_direction_that_its_start_has():
    assert_allclose(hebbian.flow(VALUES, [-0.1, 0.5, 0.5], 1e9), [-1, 0, 0])
    assert_allclose(hebbian.flow(VALUES, [0, 0.5, 0.5], 1e9), [0, 1, 0])
    assert_allclose(hebbian.flow(VALUES, [0, 0, 0], 1e9), [0, 0, 0])
    assert_allclose(hebbian.flow([2, 2, 0.5], [0.1, 0.2, 0.9], 1e9), [0.2**0.5, 0.8**0.5, 0])


@pytest.mark.parametrize(("rate", "steps"), [(0.001, 1000), (jc.linear(0.001), 2000)])
def test_the_rule_follows_the_flow(rate, steps):
    predicted = hebbian.flow(VALUES, [0.1, 0.5, 0.5], 1.0)
    assert_allclose(predicted, [0.7564, 0.5118, 0.3105], atol=1e-4)
    assert_allclose(
        paths(jc.Oja(rate), [0.1, 0.5, 0.5], [steps]).mean((0, 1)), predicted, atol=0.02
    )


def test_the_jacobian_is_that_of_the_rules_own_mean_update(float64):
    rows = np.sqrt(3 * VALUES)[:, None] * ROTATION

    def mean_change(w):
        return jax.vmap(lambda x: jc.Oja().change(w[None], x)[0])(rows).mean(axis=0)

    autodiff, w = jax.jit(jax.jacfwd(mean_change)), np.array([0.3, -1.0, 2.0])
    assert_allclose(autodiff(w), hebbian.jacobian(C, w), atol=1e-10)
    rates = hebbian.growth_rates(VALUES)
    assert_allclose(rates, [[-6, -2, -2.5], [2, -2, -0.5], [2.5, 0.5, -1]])
    for u, row in zip(ROTATION, rates, strict=True):
        assert_allclose(ROTATION @ autodiff(u) @ ROTATION.T, np.diag(row), atol=1e-10)


@pytest.mark.parametrize("lesser", [1, 2])
def test_runs_leave_a_lesser_eigenvector_at_the_predicted_rate(lesser):
    overlap = paths(jc.Oja(1e-4), np.eye(3)[lesser] + 0.03 * TOP, [6000])[:, 0, 0].mean()
    predicted = hebbian.growth_rates(VALUES)[lesser, 0]
    assert np.log(overlap / 0.03) / 0.6 == pytest.approx(predicted, rel=0.05)


def test_the_noise_floor_at_a_constant_rate():
    floor = hebbian.noise_floor(VALUES, 0.002)
    assert_allclose(floor, [0.0021, 0.0015, 0.0045])
    w = paths(jc.Oja(0.002), TOP, list(range(2000, 8001, 200)))
    squared_norm, power = np.sum(w**2, axis=-1), w**2 @ VALUES
    simulated = sine_squared(w).mean(), squared_norm.mean() - 1, 3 - np.mean(power / squared_norm)
    assert_allclose(simulated, floor, rtol=0.05)
    assert abs(power.mean() - 3) < floor.lost_power / 10  # Why the check normalises w first.


def test_the_noise_floor_of_real_data_needs_its_fourth_moments():
    X = load_wine().data
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    values, vectors = hebbian.spectrum(X)
    predicted = hebbian.noise_floor(values, 0.001, hebbian.fourth_moments(X)).sine_squared
    assert predicted == pytest.approx(0.00523, rel=0.005)
    w = paths(jc.Oja(0.001), vectors[0], list(range(2000, 5001, 500)), X, seeds=64)
    assert sine_squared(w, vectors[0]).mean() == pytest.approx(predicted, rel=0.1)


def test_tied_directions_add_no_angle():
    assert hebbian.noise_floor([2, 2, 0.5], 0.01).sine_squared == pytest.approx(0.01 / 3)
    assert hebbian.noise_floor([2, 2], 0.01).sine_squared == 0


def test_the_inverse_time_law_above_its_threshold():
    assert hebbian.inverse_time_error(VALUES, 1, 1) == pytest.approx(1.375)
    assert hebbian.inverse_time_error(VALUES, 2, 1) == pytest.approx(2.381, abs=0.001)
    steps = np.arange(4000, 10_001, 2000)
    w = paths(jc.Oja(1 / (100 + np.arange(10_000))), TOP, steps)
    ratios = sine_squared(w).mean(axis=0) / hebbian.inverse_time_error(VALUES, 1, 100 + steps)
    assert ratios.mean() == pytest.approx(1, rel=0.15)


def test_the_slower_power_law_below_the_threshold():
    assert hebbian.critical_scale(VALUES) == 0.25
    assert_allclose(hebbian.inverse_time_exponent(VALUES, [0.125, 0.25, 2]), [0.5, 1, 1])
    w = paths(jc.Oja(0.125 / (12.5 + np.arange(20_000))), TOP, [2000, 20_000])
    early, late = sine_squared(w).mean(axis=0)
    assert np.log10(early / late) == pytest.approx(0.5, abs=0.05)
    with pytest.raises(ValueError, match=r"above 0\.25"):
        hebbian.inverse_time_error(VALUES, 0.125, 1000)


def test_the_error_of_the_batch_eigenvector():
    assert hebbian.batch_error(VALUES, 1) == pytest.approx(0.99)
    tables = np.random.default_rng(0).normal(size=(1000, 300, 3)) * VALUES**0.5
    simulated = sine_squared([hebbian.spectrum(X)[1][0] for X in tables]).mean()
    assert simulated == pytest.approx(hebbian.batch_error(VALUES, 300), rel=0.15)


def test_plain_hebb_grows_at_the_predicted_rate():
    assert hebbian.hebb_growth(VALUES, 0.01) == pytest.approx(0.02865)
    logs = np.log(np.linalg.norm(paths(jc.Hebb(0.01), TOP, [200, 1200]), axis=-1)).mean(axis=0)
    assert (logs[1] - logs[0]) / 1000 == pytest.approx(0.02865, rel=0.02)


def test_eigenvalues_in_the_order_of_eigh_are_refused():
    with pytest.raises(ValueError, match="largest first"):
        hebbian.noise_floor(VALUES[::-1], 0.01)
