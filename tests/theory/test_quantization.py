"""The predictions for vector quantisers and maps, against published values and simulations."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import jaxcomp as jc
from jaxcomp.theory import maps, quantization

CHAIN = jc.Grid.rectangular(1, 50)
FALLING = jc.exponential(0.2, 0.01)


def gaussian(key):
    return jax.random.normal(key, (1,))


def uniform(key):
    return jax.random.uniform(key, (1,))


def rising(key):
    return jnp.log1p(uniform(key) * np.expm1(3)) / 3


def rising_density(x):
    return np.exp(3 * x)


def second_half(rule, sampler, start, steps):
    """`[seeds, checkpoints, units]`, the ordered weights during the second half of each run."""
    results = jc.sweep(
        rule,
        sampler,
        start=start[:, None],
        steps=steps,
        seeds=8,
        checkpoints=range(steps // 2, steps, steps // 400),
        curves=[],
        trajectory=True,
    )
    return np.sort(results.trajectory.sel(feature=0))


def even(units):
    return (np.arange(units) + 0.5) / units


@pytest.mark.parametrize(
    ("units", "distortion", "levels"),
    [
        (1, 1, [0]),
        (2, 1 - 2 / np.pi, [0.7979]),
        (4, 0.117482, [0.4528, 1.5104]),
        (8, 0.034548, [0.2451, 0.7560, 1.3439, 2.1519]),
        (16, 0.009501, [0.1284, 0.3880, 0.6568, 0.9423, 1.2562, 1.6180, 2.0690, 2.7326]),
    ],
)
def test_lloyd_max_values(units, distortion, levels):
    optimum = quantization.lloyd_max(units)
    assert optimum.distortion == pytest.approx(distortion, abs=1e-6)
    assert_allclose(optimum.levels[units // 2 :], levels, atol=1e-4)


def test_many_levels_approach_the_high_resolution_limit():
    assert quantization.lloyd_max(4096).distortion * 4096**2 == pytest.approx(
        np.pi * 3**0.5 / 2, rel=1e-3
    )


@given(st.lists(st.floats(-100, 100), min_size=1, max_size=6))
def test_gaussian_distortion_is_the_integral(levels):
    x = np.linspace(-9, 9, 20_001)
    errors = np.min((x[:, None] - levels) ** 2, axis=1)
    integral = np.average(errors, weights=np.exp(-(x**2) / 2))
    assert quantization.gaussian_distortion(levels) == pytest.approx(integral, rel=1e-5)


@pytest.mark.parametrize("units", [2, 4, 8, 16])
def test_wta_reaches_the_optimum(units):
    rule = jc.WTA(jc.exponential(0.5, 0.001))
    results = jc.sweep(rule, gaussian, units=units, steps=100_000, seeds=16, curves=[])
    reached = quantization.gaussian_distortion(results.weights.sel(feature=0)).mean()
    assert 1 < reached / quantization.lloyd_max(units).distortion < 1.01


@pytest.mark.parametrize("rate", [0.005, 0.01, 0.02, 0.04])
def test_excess_distortion_at_a_constant_rate(rate):
    optimum = quantization.lloyd_max(4)
    levels = second_half(jc.WTA(rate), gaussian, optimum.levels, 400_000)
    excess = quantization.gaussian_distortion(levels).mean() / optimum.distortion - 1
    assert excess == pytest.approx(quantization.excess_distortion(rate), rel=0.15)


@pytest.mark.parametrize(
    ("rule", "units", "steps", "trim"),
    [(jc.WTA(FALLING), 12, 400_000, 1), (jc.NeuralGas(FALLING, 1), 20, 300_000, 4)],
    ids=["WTA", "gas"],
)
def test_density_exponent(rule, units, steps, trim):
    levels = second_half(rule, rising, even(units), steps).mean(axis=1)
    measured = quantization.measured_exponent(levels, rising_density, trim).mean()
    assert quantization.density_exponent(1) == 1 / 3
    assert measured == pytest.approx(1 / 3, abs=0.03)


def test_fixed_points_worked_by_hand():
    assert_allclose(maps.fixed_point(5, 1, "bubble"), [0.2, 0.3, 0.5, 0.7, 0.8], atol=1e-8)
    assert_allclose(maps.fixed_point(4, 0), even(4), atol=1e-8)
    assert_allclose(maps.fixed_point(3, 5, "bubble"), 0.5, atol=1e-8)
    assert_allclose(maps.fixed_point(1, 1, density=lambda x: x), 2 / 3, atol=1e-8)


@pytest.mark.parametrize(("radius", "margin"), [(1, 0.0235), (2, 0.0434), (4, 0.0810)])
def test_boundary_effect(radius, margin):
    predicted = maps.fixed_point(50, radius)
    assert predicted[0] == pytest.approx(margin, abs=1e-4)
    rule = jc.SOM(CHAIN, jc.exponential(0.1, 0.002), radius)
    settled = second_half(rule, uniform, even(50), 60_000).mean(axis=(0, 1))
    assert_allclose(settled[[0, -1]], predicted[[0, -1]], atol=0.002)


@pytest.mark.parametrize("n", [0, 1, 2, 30])
def test_a_bubble_has_ritters_exponent(n):
    ritter = 2 / 3 - 1 / (3 * n**2 + 3 * (n + 1) ** 2)
    assert maps.magnification(n, "bubble") == pytest.approx(ritter)


@pytest.mark.parametrize(("neighborhood", "exponent"), [("gaussian", 0.6533), ("bubble", 0.6410)])
def test_magnification(neighborhood, exponent):
    assert maps.magnification(2, neighborhood) == pytest.approx(exponent, abs=1e-4)
    exact = maps.fixed_point(50, 2, neighborhood, rising_density)
    runs = second_half(jc.SOM(CHAIN, FALLING, 2, neighborhood), rising, even(50), 200_000)
    for levels, tolerance in (exact, 0.002), (runs.mean(axis=1), 0.02):
        measured = quantization.measured_exponent(levels, rising_density, trim=10).mean()
        assert measured == pytest.approx(exponent, abs=tolerance)


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        (quantization.lloyd_max, [0], "units must be"),
        (quantization.lloyd_max, [10**6], "at most 4,096"),
        (quantization.measured_exponent, [even(4), np.exp, 1], "at least 5 levels"),
        (quantization.measured_exponent, [[0, 1, 1], np.exp], "all different"),
        (quantization.measured_exponent, [even(4), lambda x: 1], "not constant"),
        (maps.fixed_point, [10**6, 1], "at most 1,000"),
        (maps.fixed_point, [5, 1, "gaussian", lambda x: x - 0.5], "above 0"),
        (maps.magnification, [-1], "radius must be"),
        (maps.magnification, [1, "box"], "neighborhood must be"),
    ],
)
def test_bad_input(function, arguments, message):
    with pytest.raises(ValueError, match=message):
        function(*arguments)
