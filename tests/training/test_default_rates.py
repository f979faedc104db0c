"""An LVQ rule that is given no rate does not end far below its start."""

import concurrent.futures
import dataclasses
import pickle
import threading
import warnings

import numpy as np
import pytest
from sklearn.datasets import load_digits

import jaxcomp as jc
from jaxcomp.estimators import LVQClassifier

RULES = [jc.LVQ1, jc.OLVQ1, jc.LVQ21, jc.LVQ3, jc.LFM, jc.GLVQ, jc.GMLVQ, jc.RSLVQ]


def shifted(seed, share=0.3, shift=1.5):
    """Noise in 50 columns, with one class shifted in the first."""
    rng = np.random.default_rng(seed)
    y = (rng.random(2000) < share).astype(int)
    return rng.normal(size=(2000, 50)) + np.outer(shift * y, np.eye(50)[0]), y


def in_a_row(seed):
    """Five classes along a line, so that the inner ones' units are mostly wrong."""
    rng = np.random.default_rng(seed)
    y = rng.integers(5, size=2000)
    return rng.normal(size=(2000, 2)) + np.outer(y, [0.5, 0]), y


def gain(run, X, y):
    start = dataclasses.replace(run, state=run.start)
    return np.mean(run.predict(X) == y) - np.mean(start.predict(X) == y)


@pytest.mark.parametrize("kind", RULES)
@pytest.mark.parametrize(("table", "units"), [(shifted, 2), (in_a_row, 5)])
def test_no_default_run_wrecks_its_start(kind, table, units):
    assert gain(jc.train(kind(), *table(0), units=units), *table(1)) > -0.03


@pytest.mark.parametrize("kind", RULES)
def test_a_default_run_still_gains_where_it_can(kind):
    X, y = load_digits(return_X_y=True)
    run = jc.train(kind(), X[::2], y[::2], units=10, start="samples")
    assert gain(run, X[1::2], y[1::2]) > 0.1


@pytest.mark.parametrize("steps", [None, 300, 200_000])
@pytest.mark.parametrize(("share", "shift"), [(0.3, 1.5), (0.15, 1.5), (0.4, 4)])
def test_lvq21_is_safe_at_any_length_and_names_both_classes(share, shift, steps):
    run = jc.train(jc.LVQ21(), *shifted(0, share, shift), units=2, steps=steps)
    X, y = shifted(1, share, shift)
    assert gain(run, X, y) > -0.03
    assert set(run.predict(X)) == {0, 1}


def test_a_sound_default_is_the_published_rate_and_a_long_run_keeps_its_sum(iris):
    run = jc.train(jc.LVQ1(), *iris)
    assert (run.state.weights == jc.train(jc.LVQ1(jc.linear(0.03)), *iris).state.weights).all()
    longer = jc.train(jc.LVQ1(), *iris, steps=10 * 2500 * 12)
    assert longer.rule.learning_rate.start == pytest.approx(0.003)


def test_a_given_rate_is_applied_though_it_wrecks_the_run():
    rule = jc.LVQ21(jc.linear(0.03))
    run = jc.train(rule, *shifted(0), units=2)
    assert set(run.predict(shifted(1)[0])) == {0}
    assert run.rule is rule


@pytest.mark.parametrize("steps", [None, 20_000])
def test_the_run_holds_its_rate_and_can_be_stopped(steps, tmp_path):
    X, y = shifted(0)
    job = {"units": 2, "steps": steps}
    run = jc.train(pickle.loads(pickle.dumps(jc.LVQ3())), X, y, **job)
    assert run.rule.learning_rate.start < 0.001
    jc.save(tmp_path / "run", jc.train(jc.LVQ3(), X, y, stop=100, **job))
    for again in jc.train(run.rule, X, y, **job), jc.load(tmp_path / "run").resume(X, y):
        np.testing.assert_allclose(again.state.weights, run.state.weights, atol=1e-5)


def test_train_repeats_each_run_of_a_sweep_from_its_training_rows_alone(float64):
    X, y = shifted(0)
    rates = {"default": jc.LVQ21().learning_rate, "given": jc.linear(0.001)}
    over = {"learning_rate": rates, "window": [0.001, 0.2]}
    results = jc.sweep(jc.LVQ21(), X, y, over=over, units=2, folds=2, seeds=[3])
    factors = results.rate_factor.sel(seed=3)
    assert (factors.sel(learning_rate="given") == 1).all()
    assert len(np.unique(factors.sel(learning_rate="default"))) > 1
    for name, window, fold in [(n, w, f) for n in rates for w in over["window"] for f in (0, 1)]:
        rows = results.fold_of_row.to_numpy() != fold
        run = jc.train(jc.LVQ21(rates[name], window), X[rows], y[rows], units=2, seed=3)
        swept = results.sel(learning_rate=name, window=window, fold=fold, seed=3)
        assert run.rule.learning_rate.start == rates[name].start * swept.rate_factor
        np.testing.assert_allclose(swept.weights, run.state.weights, atol=1e-9)


def test_a_stored_rule_may_hold_the_default_beside_the_rate_that_overrides_it():
    assert jc.GLVQ(0.5, jc.linear(0.1)).learning_rate == 0.5
    with pytest.raises(ValueError, match="not both"):
        jc.GLVQ(0.5, jc.linear(0.2))


def test_a_fit_leaves_the_warnings_of_other_threads_alone(iris):
    training, looked = threading.Event(), threading.Event()

    class Waits(jc.LVQ1):
        def default_steps(self, X, units):
            training.set()
            assert looked.wait(60)
            return 100

    class Classifier(LVQClassifier):
        _named_rules = {"waits": Waits}  # noqa: RUF012

    before = list(warnings.filters)
    with concurrent.futures.ThreadPoolExecutor() as pool:
        fit = pool.submit(Classifier(rule="waits").fit, *iris)
        assert training.wait(60)
        during = list(warnings.filters)
        looked.set()
        fit.result()
    assert during == before
