"""Passing over far units changes no run and no curve, however the runs and the rows lie."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import xarray
from hypothesis import given, settings
from hypothesis import strategies as st

import jaxcomp as jc
from jaxcomp import engines
from jaxcomp.core import compiling, devices
from jaxcomp.driving import tiles
from jaxcomp.engines import choice
from jaxcomp.engines.balls import Balls

RATES = {"learning_rate": np.geomspace(0.001, 0.3, 7)}


def classes(seed, features=5, rows=240):
    rng, y = np.random.default_rng(seed), np.arange(rows) % 4
    return rng.normal(size=(rows, features)) + 1.5 * rng.normal(size=(4, features))[y], y


def both(rule, X, y, **job):
    job = {"over": RATES, "steps": 400, "checkpoints": 2, "tile": 7} | job
    found = [jc.sweep(rule, X, y, engine=engine, **job) for engine in ("pruned", "plain")]
    xarray.testing.assert_allclose(*found, rtol=1e-9, atol=1e-9)
    return found[0]


@pytest.mark.parametrize(
    "rule",
    [
        jc.WTA(),
        jc.LVQ1(),
        jc.LVQ21(window=0.3),
        jc.LVQ3(distance="cosine"),
        jc.LVQ3(missing="ignore"),
        jc.LFM(),
        jc.GLVQ(),
    ],
    ids=lambda rule: f"{type(rule).__name__}-{rule.distance}-{rule.missing}",
)
@settings(max_examples=3)
@given(seed=st.integers(0, 999))
def test_runs_and_curves_are_the_plain_loops(rule, seed):
    X, y = classes(seed)
    if rule.gaps:
        X[np.random.default_rng(seed).random(X.shape) < 0.2] = np.nan
    with jax.enable_x64(True):
        results = both(rule, X, y, units=37, folds=2, start="samples", sample_weight=1.0 + y)
    assert (results.drift.isel(step=-1) > 0).all()


@pytest.mark.parametrize(
    "rule", [jc.WTA(), jc.LVQ3(window=0.9), jc.GLVQ()], ids=lambda rule: type(rule).__name__
)
def test_ties_go_to_the_lowest_unit(float64, rule):
    rng = np.random.default_rng(0)
    X, y = rng.integers(3, size=(200, 3)).astype(float), rng.integers(3, size=200)
    start = rule.init(X[:140], y[:140] if rule.supervised else None)
    both(rule, X, y, start=start, steps=60, over={"learning_rate": [0, 0.25, 0.5]})


@pytest.mark.parametrize("rule", [jc.LFM(), jc.GLVQ()], ids=lambda rule: type(rule).__name__)
def test_a_class_that_has_no_unit(float64, rule):
    X, y = classes(0)
    with pytest.warns(UserWarning, match="no prototype of"):
        both(rule, X, y, start=rule.init(X[y < 3][:21], y[y < 3][:21]))


def test_a_run_that_overflows_leaves_the_others_alone():
    X, y = classes(0)
    job = {"over": {"learning_rate": [0.001, 0.002, 50.0]}, "units": 12, "steps": 500, "tile": 3}
    fast, plain = [jc.sweep(jc.LVQ1(), X, y, engine=e, **job) for e in ("pruned", "plain")]
    assert fast.diverged.values.ravel().tolist() == [False, False, True]
    xarray.testing.assert_allclose(
        *(r.isel(learning_rate=[0, 1]) for r in (fast, plain)), atol=1e-5
    )


search = compiling.jit(lambda w, X: Balls.around(jc.WTA(), w).winners(X, False, 2))


@given(
    seed=st.integers(0, 999),
    spread=st.sampled_from([0, 1e-6, 0.05, 3]),
    scale=st.sampled_from([1e-12, 1, 1e12]),
    offset=st.sampled_from([0, 1e4]),
)
def test_no_ball_hides_a_winner_in_float32(seed, spread, scale, offset):
    rng = np.random.default_rng(seed)
    weights = rng.normal(size=(150, 3, 1)) + spread * rng.standard_t(2, size=(150, 3, 9))
    weights, X = ((scale * (a + offset)).astype("f4") for a in (weights, rng.normal(size=(64, 3))))
    exact = np.sum((X[:, None, :, None].astype(float) - weights) ** 2, axis=2)
    least = np.sort(exact, axis=1)[:, :2].swapaxes(0, 1)
    np.testing.assert_allclose(search(weights, X).distances, least, rtol=1e-5)


@pytest.mark.parametrize("cores", [1, 32])
def test_a_sweep_of_settings_is_pruned_unless_cores_would_be_idle(engines_run, monkeypatch, cores):
    monkeypatch.setattr(devices, "cores", lambda: cores)
    over = {"learning_rate": np.linspace(0.01, 0.02, 64)}
    jc.sweep(jc.LVQ3(), *classes(0, rows=900), over=over, units=200, steps=500, curves=[])
    assert len(engines_run) == 1
    assert ("pruned" in engines_run) == (cores == 1)


@pytest.mark.usefixtures("float64", "one_core")
@pytest.mark.parametrize("runs", [64, 13])
def test_another_engine_takes_over_from_runs_that_drift_apart(engines_run, monkeypatch, runs):
    cut = tiles.cut
    monkeypatch.setattr(
        tiles,
        "cut",
        lambda *job, **more: [dataclasses.replace(t, patience=1.5) for t in cut(*job, **more)],
    )
    over = {"learning_rate": np.geomspace(0.001, 0.1, runs)}
    job = {"over": over, "units": 200, "steps": 900, "checkpoints": 9}
    results = jc.sweep(jc.LVQ3(), *classes(0, rows=900), **job)
    assert "pruned" in engines_run
    assert len(engines_run) == 2
    plain = jc.sweep(jc.LVQ3(), *classes(0, rows=900), engine="plain", **job)
    xarray.testing.assert_allclose(results, plain, rtol=1e-9, atol=1e-9)


@pytest.mark.usefixtures("one_core")
def test_runs_that_only_fill_a_tile_are_not_trained_but_match_the_last(monkeypatch):
    seen, advance = [], engines.advance

    def noted(engine, rule, states, feed):
        seen.append((feed.real, after := advance(engine, rule, states, feed._replace(real=2))))
        return after

    monkeypatch.setattr(engines, "advance", noted)
    over = {"learning_rate": [0.01, 0.02, 0.03, 0.04, 0.05]}
    jc.sweep(jc.LVQ1(), *classes(0), over=over, steps=50, curves=[], checkpoints=1, engine="plain")
    ((real, states),) = seen
    assert real == 5
    assert (states.step == 50).all()
    assert (states.weights[1:] == states.weights[1]).all()
    assert (states.weights[0] != states.weights[1]).any()


class Inherits(jc.LVQ1):
    def gains(self, distances, label, state):
        return jc.Gains(0.1 * distances.min() / distances.mean(), jc.nearest(distances))


class Sorts(jc.GainRule):
    ignores_far_units = True

    def gains(self, distances, label, state):
        return jc.Gains(0.1, jnp.argsort(distances)[0])


class Promises(jc.GainRule):
    ignores_far_units = True

    def gains(self, distances, label, state):
        return jc.Gains(0.1, jc.nearest(distances))


@pytest.mark.parametrize(
    "rule", [Inherits(), Sorts(), jc.OLVQ1(), Promises()], ids=lambda rule: type(rule).__name__
)
def test_only_a_rules_own_promise_counts(rule):
    state = rule.init(np.eye(12), np.arange(12) % 2 if rule.supervised else None)
    assert ("pruned" in choice.able(rule, state)) == isinstance(rule, Promises)


@pytest.mark.parametrize("double", [False, True])
@pytest.mark.parametrize("features", [3, 7, 20])
def test_a_row_in_the_very_direction_of_a_unit_finds_it(double, features):
    """Its distance is nothing but rounding, which may differ each time it is worked out."""
    rule, X = jc.WTA(distance="cosine"), np.random.default_rng(0).normal(size=(300, features))
    with jax.enable_x64(double):
        by_angle = compiling.jit(lambda w, X: Balls.around(rule, w).winners(X, False, 1).units)
        assert (np.arange(300) == by_angle(np.repeat(X[..., None] / 3, 3, 2), X)[0].T).all()
        job = {"start": X / 3, "order": np.arange(300), "curves": [], "engine": "pruned"}
        results = jc.sweep(rule, X, over={"learning_rate": [0.25, 0.5]}, tile=2, **job)
    np.testing.assert_allclose(results.weights[1, 0], 2 * X / 3, rtol=1e-5)
