"""Curves are on the right rows, against the right reference, and of today's code."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import jaxcomp as jc
from jaxcomp.core import compiling
from jaxcomp.driving import references

X = np.random.default_rng(0).normal(size=(700, 3))
SPREADS = np.sqrt([1, 0.5, 0.5, 0.5, 0.5])


def gaussian(key):
    return SPREADS * jax.random.normal(key, (5,))


def true_angles(run):
    return jc.theory.hebbian.angle(run.history.trajectory.values[:, 0], np.eye(5)[0])


def test_a_samplers_angle_follows_the_truth_all_the_way_down():
    rule = jc.Oja(lambda t: 4 / (t + 50))
    run = jc.train(rule, gaussian, steps=200_000, trajectory=True, progress=False)
    assert true_angles(run)[-1] < 0.015
    np.testing.assert_allclose(run.history.angle, true_angles(run), atol=0.002)


def test_an_angle_below_the_references_resolution_is_nan_unless_the_moments_are_given(monkeypatch):
    monkeypatch.setattr(references, "_MOST_VALUES", 5000)
    monkeypatch.setattr(references, "_BATCH_VALUES", 5000)
    job = {"steps": 50_000, "checkpoints": [0]}
    results = jc.sweep(jc.Oja(lambda t: 4 / (t + 50)), gaussian, **job)
    assert np.isnan(results.angle[0]).values.tolist() == [False, True]
    with pytest.raises(ValueError, match="second_moments"):
        jc.ranking(results)

    def known(key):
        return gaussian(key)

    known.second_moments = np.diag(SPREADS**2)
    run = jc.train(jc.Oja(lambda t: 4 / (t + 50)), known, trajectory=True, **job)
    np.testing.assert_allclose(run.history.angle, true_angles(run), atol=1e-4)


def test_a_samplers_curves_are_on_draws_that_the_start_has_not_seen():
    # The mean distance to the nearest of K uniform points in [0, 1] is 1 / 2K.
    run = jc.train(jc.WTA(0.0), lambda key: jax.random.uniform(key, (1,)), units=2000, steps=1)
    assert run.history.quantization_error[-1] == pytest.approx(1 / 4000, rel=0.1)
    assert run.history.dead_units[-1] < 20


def test_a_drifting_samplers_curves_are_on_the_current_steps_draws():
    moving = jc.drifting(lambda key, step: step / 10 + 0.01 * jax.random.normal(key, (1,)))
    over = {"learning_rate": [0.0, 0.01, 0.1]}
    results = jc.sweep(jc.WTA(), moving, units=1, steps=2000, over=over, checkpoints=[1000])
    # A unit that moves at the rate a lags a target of speed v by v / a.
    np.testing.assert_allclose(
        results.quantization_error[:, 0], [[100, 200], [10, 10], [1, 1]], rtol=0.02
    )
    assert not results.diverged.any()


class Reading(jc.WTA):
    numbers = None

    def gains(self, distances, label, state):
        return jc.Gains(self.numbers[0], jc.nearest(distances))


@pytest.mark.parametrize("reader", ["sampler", "rule", "curve"])
def test_an_array_changed_in_place_takes_effect_though_a_program_holds_its_copy(reader):
    numbers, held = np.zeros(1), []

    class Scaled(jc.WTA):
        def gains(self, distances, label, state):
            gains = super().gains(distances, label, state)
            return gains._replace(values=gains.values * numbers)

    rule, rows, curves = {
        "sampler": (jc.WTA(1.0), lambda key: numbers + 0 * jax.random.normal(key, (1,)), None),
        "rule": (Scaled(1.0), [[1.0]], None),
        "curve": (jc.WTA(1.0), [[1.0]], {"mine": lambda state, x, label: (x * numbers)[0]}),
    }[reader]
    for numbers[0] in (0.25, 0.5):
        results = jc.sweep(rule, rows, start=[[0.0]], steps=1, curves=curves)
        assert results["mine" if curves else "weights"].item() == numbers[0]
        held.append(jax.jit(lambda x: x * numbers))
        held[-1](jnp.ones(1))


@pytest.mark.parametrize("reader", ["schedule", "sampler", "array", "rule", "curve"])
def test_a_changed_variable_takes_effect(reader):
    numbers = Reading.numbers = np.zeros(1)
    rule, rows, curves = jc.WTA(1.0), [[1.0]], None
    if reader == "schedule":
        rule = jc.WTA(lambda step: float(numbers[0]) + 0 * step)
    elif reader == "rule":
        rule = Reading()
    elif reader == "curve":
        curves = {"mine": lambda state, x, label: float(numbers[0]) * x[0]}
    else:
        rows = (
            (lambda key: jnp.full(1, float(numbers[0])))
            if reader == "sampler"
            else lambda key: numbers + 0 * jax.random.normal(key, (1,))
        )
    for numbers[0] in (0.25, 0.5):
        results = jc.sweep(rule, rows, start=[[0.0]], steps=1, curves=curves)
        assert results["mine" if curves else "weights"].item() == numbers[0]


def test_a_history_read_later_is_of_the_sampler_that_trained():
    place = [1.0]
    run = jc.train(jc.WTA(1.0), lambda key: jnp.full(1, place[0]), start=[[0.0]], steps=1)
    place[0] = 5.0
    assert run.history.quantization_error[-1] == 0


def test_named_schedules_join_once_they_know_their_length():
    parts = jc.linear(0.3, 0.05), jc.linear(0.05)
    with pytest.raises(TypeError, match=r"linear\(0.3, 0.05\)\.over\(steps\)"):
        jc.train(jc.WTA(optax.join_schedules(parts, [500])), X, steps=1000)
    joined = optax.join_schedules([part.over(500) for part in parts], [500])
    np.testing.assert_allclose(
        [joined(t) for t in (0, 250, 500, 750)], [0.3, 0.175, 0.05, 0.025], rtol=1e-5
    )


class Own(jc.WTA):
    def curves(self, state, rows):
        return super().curves(state, rows) | {
            "plain": rows.X[:, 0].mean(),
            "by_mean": rows.mean(rows.X[:, 0]),
        }


def test_a_plain_mean_in_a_rules_own_curves_never_mixes_the_rows():
    history = jc.train(Own(), X, valid=X[:50] + 100, steps=10, checkpoints=1).history
    for name in ("plain", "by_mean"):
        assert history[name] == pytest.approx(X[:50, 0].mean() + 100)
        assert history[f"train_{name}"] == pytest.approx(X[:, 0].mean(), abs=1e-6)
    job = {"folds": 3, "seeds": 3, "steps": 10, "checkpoints": 1}
    own, usual = jc.sweep(Own(), X, **job), jc.sweep(jc.WTA(), X, **job)
    for name in ("quantization_error", "train_quantization_error", "dead_units"):
        np.testing.assert_allclose(own[name], usual[name], rtol=1e-5)
    assert own.plain[2, 1, 0] == pytest.approx(X[own.fold_of_row == 1, 0].mean(), abs=1e-6)


def test_a_function_is_averaged_over_each_kind_of_row_and_needs_a_direction(iris):
    def right(state, x, label):
        return state.labels[jc.nearest(jnp.sum((x - state.weights) ** 2, axis=1))] == label

    job = {"folds": 3, "steps": 300, "over": {"learning_rate": [0.9, 0.03]}}
    results = jc.sweep(
        jc.LVQ1(), *iris, curves=["accuracy", "train_accuracy", {"right": right}], **job
    )
    np.testing.assert_allclose(results.right, results.accuracy)
    np.testing.assert_allclose(results.train_right, results.train_accuracy)
    with pytest.raises(ValueError, match="maximize="):
        jc.ranking(results, "right")
    assert jc.best(results, "right", maximize=True)["learning_rate"] == 0.03


@pytest.mark.parametrize(
    "rule", [jc.LVQ1(0.01), jc.SOM(jc.Grid.rectangular(2, 2)), jc.Oja()], ids=type
)
def test_any_number_of_rows_shares_the_compiled_programs(rule):
    compiled = []
    jax.monitoring.register_event_duration_secs_listener(
        lambda event, *_, **__: compiled.append(event)
    )
    for rows in (700, 30, 257, 555):
        compiled.clear()
        run = jc.train(rule, X[:rows], np.arange(rows) % 2, units=4, steps=20)
        assert len(run.history.step) == 10
        assert rows == 700 or not [event for event in compiled if "backend_compile" in event]


def test_only_the_programs_that_were_used_last_are_kept(monkeypatch):
    monkeypatch.setattr(compiling, "_MOST_PROGRAMS", 4)
    traced = []
    double = compiling.bounded_jit(lambda x: traced.append(len(x)) or 2 * x)
    for length in (1, 2, 1, 3, 4, 5, 1, 3, 4, 5, 2):
        assert double(np.ones(length)).sum() == 2 * length
    assert traced == [1, 2, 3, 4, 5, 2]


def test_a_row_curve_must_have_a_value_for_each_row(iris):
    class Averaging(jc.WTA):
        def row_curves(self, state, rows):
            return {"middle": rows.X[:, 0].mean()}

    with pytest.raises(ValueError, match="'middle' must have one value for each row"):
        jc.sweep(Averaging(), iris[0], steps=10)
