"""Class scores and importances, the tuned classifier, and maps that predict."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_score

import jaxcomp as jc
from jaxcomp.estimators import (
    HebbianPCA,
    LVQClassifier,
    LVQClassifierCV,
    MapClassifier,
    MapRegressor,
    VectorQuantizer,
)
from jaxcomp.rules import calibration


def gaussians(rows, seed):
    """Two classes, and each row's true chance of being in the second."""
    rng = np.random.default_rng(seed)
    y = np.arange(rows) % 2
    X = rng.normal(size=(rows, 5)) + np.outer(y - 0.5, [1.5, 0, 0, 0, 0])
    return X, y, 1 / (1 + np.exp(-1.5 * X[:, 0]))


@pytest.mark.parametrize("rule", ["lvq1", "glvq", "gmlvq"])
def test_scores_are_near_the_true_chances(rule):
    (X, y, _), (new, truth, chances) = gaussians(4000, 0), gaussians(4000, 1)
    model = LVQClassifier(2, rule=rule, random_state=0).fit(X, y)
    scores = model.predict_proba(new)
    assert np.abs(scores[:, 1] - chances).mean() < 0.04
    assert roc_auc_score(truth, scores[:, 1]) > roc_auc_score(truth, chances) - 0.01
    assert (scores.argmax(axis=1) == model.predict(new)).all()
    assert model.feature_importances_[0] > 0.9
    assert model.feature_importances_.sum() == pytest.approx(1)


@given(arrays(float, (12, 3), elements=st.floats(0, 1e6)), st.integers(0, 99))
def test_the_nearest_class_is_always_the_likeliest(d, seed):
    y = np.random.default_rng(seed).integers(3, size=12)
    chances = calibration.chances(np, d, calibration.fitted(np, d, y, np.ones(12)))
    np.testing.assert_allclose(chances.sum(axis=1), 1)
    assert (chances[np.arange(12), d.argmin(axis=1)] == chances.max(axis=1)).all()


def test_a_stream_is_calibrated_and_saves_none_of_its_rows():
    (X, y, _), (new, _, chances) = gaussians(3000, 0), gaussians(500, 1)
    model = LVQClassifier(2, steps=3000, random_state=0)
    for rows in np.split(np.arange(3000), 60):
        model.partial_fit(X[rows], y[rows]).predict_proba(new[:1])
    assert np.abs(model.predict_proba(new)[:, 1] - chances).mean() < 0.05
    assert len(stored := pickle.dumps(model)) < 10_000
    assert (pickle.loads(stored).predict_proba(new) == model.predict_proba(new)).all()


def test_a_sweeps_run_is_calibrated_on_request():
    X, y, chances = gaussians(2000, 0)
    bare = jc.run_from(jc.sweep(jc.LVQ1(), X, y, units=2))
    errors = [
        np.abs(jc.metrics.class_scores(run, X)[:, 1] - chances).mean()
        for run in (jc.metrics.calibrate(bare, X, y), bare)
    ]
    assert errors[0] < 0.04 < errors[1]


@pytest.mark.parametrize("model", [VectorQuantizer(), HebbianPCA(), LVQClassifier()], ids=str)
def test_the_oddest_row_scores_lowest(iris, model):
    scores = model.fit(*iris).score_samples(np.vstack([[9, 1, 1, 5], iris[0]]))
    assert scores.argmin() == 0
    assert scores.max() <= 0


def test_cross_validation_finds_the_prototypes_that_a_checkerboard_needs(tmp_path):
    X = np.random.default_rng(0).random((900, 2))
    y = np.array(["dark", "light"])[(4 * X).astype(int).sum(axis=1) % 2]
    model = LVQClassifierCV(rules=["lvq1", jc.RSLVQ()], random_state=0).fit(X[:600], y[:600])
    assert model.best_params_["n_prototypes"] == len(model.prototypes_) == 32
    assert len(table := pd.DataFrame(model.cv_results_)) == 12
    assert table["mean"].max() == model.best_score_
    assert model.score(X[600:], y[600:]) > 0.85

    again = LVQClassifier(**model.best_params_, standardize=True, random_state=0).fit(
        X[:600], y[:600]
    )
    np.testing.assert_array_equal(again.prototypes_, model.prototypes_)
    jc.save(tmp_path / "model", model)
    assert (jc.load(tmp_path / "model").predict_proba(X) == model.predict_proba(X)).all()


def test_the_default_candidates_are_three_rules_at_three_sizes_and_two_rates(iris):
    y = np.r_[9, iris[1][1:]]  # A class of one row cannot be held out, and is no obstacle.
    model = LVQClassifierCV(steps=300, random_state=0).fit(iris[0], y)
    table = pd.DataFrame(model.cv_results_)
    assert set(table.rule) == {"GMLVQ", "LGMLVQ", "RSLVQ"}
    assert (set(table.units), len(table)) == ({4, 16, 64}, 18)


def test_a_map_of_classes_answers_by_its_winner_alone(iris, tmp_path):
    X, y = iris[0], np.array(["a", "b", "c"])[iris[1]]
    model = MapClassifier(5, 5, random_state=0)
    assert cross_val_score(model, X, y).mean() > 0.92
    winners = jc.metrics.winners(model.fit(X, y), X)
    assert (winners == model.transform(X).argmin(axis=1)).all()
    assert (model.predict(X) == model.unit_answers_[winners]).all()
    assert jc.maps.hits(model, X).shape == (5, 5)
    jc.save(tmp_path / "model", model)
    assert (jc.load(tmp_path / "model").predict_proba(X) == model.unit_shares_[winners]).all()


def test_the_target_orders_the_map():
    X = np.random.default_rng(0).random((600, 6))
    models = [MapRegressor(4, 4, target_weight=share, random_state=0) for share in (1e-6, 0.5)]
    blind, guided = (model.fit(X[:400], X[:400, 0]).score(X[400:], X[400:, 0]) for model in models)
    assert guided > blind + 0.1


def test_several_targets_count_alike_whatever_their_units():
    X = np.random.default_rng(0).random((500, 2))
    y = X * [1e-3, 1e3] + [0, 1e9]
    model = MapRegressor(8, 8, layers=[range(1)], random_state=0).fit(X, y)
    assert model.predict(X).shape == (500, 2)
    assert model.score(X, y) > 0.95


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (MapClassifier(target_weight=1), "between 0 and 1"),
        (MapRegressor(rule=jc.SOM(jc.Grid.hexagonal(2, 2), distance="cosine")), "Euclidean"),
        (LVQClassifierCV(scoring="f1"), "scoring must be one of"),
        (LVQClassifierCV(rules="glvq"), "rules must be a list"),
        (LVQClassifierCV(rules=[jc.WTA()]), "needs a rule such as"),
    ],
)
def test_bad_arguments_are_named(iris, model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(*iris)


def test_labels_that_alternate_in_a_long_table_are_calibrated_alike_by_a_run_and_a_curve():
    X, y, chances = gaussians(8000, 0)
    run = jc.train(jc.LVQ1(0.01), X, y, units=2, steps=5000)
    scores = jc.metrics.class_scores(run, X)[:, 1]
    assert np.abs(scores - chances).mean() < 0.04
    results = jc.sweep(jc.LVQ1(0.01), X, y, units=2, steps=5000, curves="auc", checkpoints=1)
    assert results.auc.item() == pytest.approx(roc_auc_score(y, scores), abs=1e-5)


def test_a_held_out_row_plays_no_part_in_the_tuned_classifiers_scaling():
    y = np.arange(120) % 2
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(120, 2)) + np.outer(y, [8, 0]))
    X.iloc[-1, 0] = 1e4
    X[2] = pd.Categorical(list("abc") * 40)
    job = {"rules": ["lvq1"], "prototypes_per_class": [2], "steps": 500, "random_state": 0}
    model = LVQClassifierCV(cv=[(np.arange(80), np.arange(80, 120))], **job).fit(X, y)
    assert model.best_score_ == 1


@pytest.mark.parametrize("kind", [LVQClassifier, MapClassifier])
def test_empty_rows_play_no_part_in_balancing(kind):
    X, y, _ = gaussians(400, 0)
    X[41::2] = X[:, 2] = np.nan
    kept = ~np.isnan(X).all(axis=1)
    model = kind(class_weight="balanced", missing="ignore", steps=300, random_state=0)
    without = model.fit(X[kept], y[kept]).prototypes_
    np.testing.assert_array_equal(model.fit(X, y).prototypes_, without)
    assert (model.run_.empty_rows, model.run_.empty_columns.tolist()) == (180, [2])
