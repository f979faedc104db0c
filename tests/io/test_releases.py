"""What users stored with an earlier release opens whole, and answers as it did."""

import dataclasses
import json
import pickle
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray
from sklearn.base import clone
from sklearn.exceptions import InconsistentVersionWarning

import jaxcomp as jc

STORED = Path(__file__).parents[1] / "fixtures" / "release_0da03fd"
ANSWERS = json.loads((STORED / "answers.json").read_text())
VERSION_2 = json.loads((STORED.parent / "version2.json").read_text())
MODEL_FILES = [name for name in ANSWERS if name.endswith(".jaxcomp")]
ESTIMATORS = ["LVQClassifier", "VectorQuantizer", "SelfOrganizingMap", "HebbianPCA"]


@pytest.fixture(scope="module")
def rows(iris):
    return iris[0], np.array(["setosa", "versicolor", "virginica"])[iris[1]]


def opened(name):
    path = STORED / name
    return jc.load(path) if path.suffix == ".jaxcomp" else pickle.loads(path.read_bytes())


def assert_as_stored(found, stored):
    if np.asarray(stored).dtype.kind == "f":
        np.testing.assert_allclose(found, stored, rtol=1e-4, atol=1e-4)
    else:
        assert np.asarray(found).tolist() == stored


def assert_same_settings(rule, stored):
    added_since = {"regularization": "None"} if isinstance(rule, jc.GMLVQ) else {}
    assert rule.describe() == stored | added_since


def assert_has_every_field(value):
    assert vars(value).keys() >= {field.name for field in dataclasses.fields(value)}


@pytest.mark.parametrize("name", [*MODEL_FILES, "Run.pickle"])
def test_a_stopped_run_opens_predicts_and_resumes(name, rows):
    (X, y), run, stored = rows, opened(name), ANSWERS[name]
    assert type(run) is jc.Run
    for part in run, run.rule, run.state, run.start:
        assert_has_every_field(part)
    assert_same_settings(run.rule, stored["settings"])
    assert run.state.weights.tolist() == stored["weights"]
    assert {name: run.history[name].values.tolist() for name in run.curves()} == stored["curves"]
    assert_as_stored(run.predict(X[::10]), stored["predictions"])

    resumed = run.resume(X, y)
    assert resumed.state.step == resumed.state.horizon == 2 * run.state.step
    assert_as_stored(resumed.state.weights, stored["resumed"])


def test_all_seventeen_rules_open_from_a_pickle():
    rules = opened("rules.pickle")
    assert len(rules) == 17
    for rule, name in zip(rules, MODEL_FILES, strict=True):
        assert type(rule) is getattr(jc, Path(name).stem) is type(opened(name).rule)
        assert_has_every_field(rule)
        assert_same_settings(rule, ANSWERS[name]["settings"])


@pytest.mark.parametrize("name", ESTIMATORS)
def test_an_estimator_opens_answers_and_learns_on(name, rows):
    X, y = pd.DataFrame(rows[0], columns=list("abcd")), rows[1]
    model, stored = opened(f"{name}.pickle"), ANSWERS[f"{name}.pickle"]
    assert type(model) is getattr(jc.estimators, name)
    assert_has_every_field(model.run_)
    assert_as_stored(model.transform(X[::30]), stored["transformed"])
    if name != "HebbianPCA":
        assert_as_stored(model.predict(X[::10]), stored["predictions"])

    assert_as_stored(model.partial_fit(X[::3], y[::3]).run_.state.weights, stored["carried_on"])
    assert (model.run_.state.step, model.n_samples_seen_) == (650, 200)
    assert clone(model).fit(X, y).run_.state.step == 600


def test_a_pipeline_opens_and_answers(rows):
    with warnings.catch_warnings():
        # scikit-learn warns of its own two classes whenever its version differs.
        theirs = "Trying to unpickle estimator (Pipeline|StandardScaler) "
        warnings.filterwarnings("ignore", theirs, InconsistentVersionWarning)
        pipeline = opened("Pipeline.pickle")
    X, stored = rows[0], ANSWERS["Pipeline.pickle"]
    assert_as_stored(pipeline.predict(X[::10]), stored["predictions"])
    assert_as_stored(pipeline.predict_proba(X[::30]), stored["scores"])


def test_a_report_on_ojas_rule_opens():
    report, stored = opened("OjaReport.pickle"), ANSWERS["OjaReport.pickle"]
    assert type(report) is jc.OjaReport
    assert_has_every_field(report)
    assert report.table() == stored["table"]
    assert repr(report).endswith(stored["verdict"])


def test_a_standardized_run_of_format_version_2_opens_and_resumes(rows):
    (X, y), stored = rows, VERSION_2["run"]
    run = jc.load(STORED.parent / "version2_run.jaxcomp")
    assert run.state.weights.tolist() == stored["weights"]
    assert_as_stored(run.predict(X[::10]), stored["predictions"])
    assert_as_stored(run.resume(X, y).state.weights, stored["resumed"])


def test_a_study_of_format_version_2_ranks_and_gives_back_its_runs(rows):
    results, stored = xarray.load_dataset(STORED.parent / "version2_sweep.nc"), VERSION_2["sweep"]
    assert results.attrs["format_version"] == 2
    assert_as_stored(jc.ranking(results)["mean"], stored["means"])
    assert_same_settings(jc.best_rule(results), stored["best"])

    run = jc.run_from(results, rule="GMLVQ", units=6, rate="linear", fold=1)
    assert run.state.weights.tolist() == stored["weights"]
    assert_as_stored(run.predict(rows[0][::10]), stored["predictions"])


@pytest.mark.parametrize("name", ["LVQClassifierCV", "MapClassifier", "MapRegressor"])
def test_an_estimator_of_format_version_2_opens_with_its_categories(name, rows):
    frame = pd.DataFrame(rows[0], columns=list("abcd")).assign(pot=list("pqr") * 50)
    model = jc.load(STORED.parent / f"version2_{name}.jaxcomp")
    answers = json.loads((STORED.parent / "version2_estimators.json").read_text())
    for method, stored in answers[name].items():
        assert_as_stored(getattr(model, method)(frame[::20]), stored)
