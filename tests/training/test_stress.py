"""Awkward input gives the right answer or a clear error, and defaults do not spoil a good start."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import jaxcomp as jc

GRID = jc.Grid.hexagonal(2, 3)
QUANTIZERS = jc.WTA(), jc.NeuralGas(), jc.Conscience(), jc.SOM(GRID), jc.BatchSOM(GRID)
CLASSIFIERS = jc.LVQ1, jc.OLVQ1, jc.LVQ21, jc.LVQ3, jc.LFM, jc.GLVQ, jc.GMLVQ, jc.RSLVQ
X = np.random.default_rng(0).normal(size=(30, 2))
Y = np.arange(30) % 2
FRAME = pd.DataFrame(X, columns=["a", "b"])


@pytest.mark.parametrize("rule", QUANTIZERS, ids=lambda rule: type(rule).__name__)
def test_more_units_than_rows_all_settle_on_the_only_row(rule):
    run = jc.train(rule, [[3]], units=6, steps=20)
    assert_allclose(run.state.weights, 3, rtol=1e-6)


@pytest.mark.parametrize("rule", CLASSIFIERS)
def test_boolean_duplicates_with_a_constant_column_and_a_class_of_one(rule):
    rows, labels = np.array([[True, False]] * 5 + [[True, True]]), ["many"] * 5 + ["one"]
    assert jc.train(rule(), rows, labels, steps=200).predict(rows).tolist() == labels


@pytest.mark.parametrize("rule", [jc.GLVQ, jc.LVQ1, jc.LVQ21])
def test_a_large_noisy_table_does_not_spoil_the_start(rule):
    rng = np.random.default_rng(0)
    labels = rng.integers(5, size=100_000)
    rows = rng.normal(size=(len(labels), 10)) + np.eye(10)[labels]
    run = jc.train(rule(), rows, labels, checkpoints=[0], progress=False)
    first, last = run.curves()["accuracy"]
    assert last > first


def test_columns_in_another_order_are_refused_even_after_saving(tmp_path):
    jc.save(tmp_path / "model.npz", jc.train(jc.LVQ1(), FRAME, Y, steps=10))
    run, swapped = jc.load(tmp_path / "model.npz"), FRAME[["b", "a"]]
    for use in (
        run.predict,
        lambda rows: jc.metrics.distances(run, rows),
        lambda rows: jc.maps.hits(run, rows),
        lambda rows: jc.plots.decision_regions(run, rows),
        lambda rows: jc.train(jc.LVQ1(), FRAME, Y, valid=(rows, Y)),
    ):
        with pytest.raises(ValueError, match="is 'b', but in training it was 'a'"):
            use(swapped)
    assert_array_equal(run.predict(FRAME.add_prefix("new ")), run.predict(X))


def test_masked_cells_are_gaps():
    masked = np.ma.masked_where(np.outer(Y, [1, 0]), X)
    runs = (
        jc.train(jc.WTA(), rows, missing="ignore", steps=50)
        for rows in (masked, masked.filled(np.nan))
    )
    assert_array_equal(*(run.state.weights for run in runs))


def test_held_out_rows_and_labels_may_come_as_a_list():
    runs = (jc.train(jc.LVQ1(), X, Y, valid=v, steps=10) for v in ([X, 1 - Y], (X, 1 - Y)))
    assert_array_equal(*(run.curves()["accuracy"] for run in runs))


@pytest.mark.parametrize(
    ("rows", "labels", "message"),
    [
        (X, ["a", np.nan, "b"] * 10, "no label at row 1"),
        (X, np.ma.masked_equal(np.arange(30) % 3, 2), "no label at row 2"),
        (X, X[:, 0], "measurement"),
        (np.ma.masked_greater(X, 1), Y, "NaN at row"),
        (sparse.csr_array(X), Y, "sparse"),
        (FRAME.assign(day=pd.Timestamp("2020")), Y, "'day' of X holds times"),
        (np.full((30, 2), 1e-30), Y, "too little to square"),
    ],
)
def test_bad_data_are_refused_with_the_cause(rows, labels, message):
    with pytest.raises(ValueError, match=message):
        jc.train(jc.LVQ1(), rows, labels)


def test_bad_arguments_are_refused_with_the_cause():
    with pytest.raises(TypeError, match=r"start=run\.state"):
        jc.train(jc.LVQ1(), X, Y, start=jc.train(jc.LVQ1(), X, Y, steps=10))
    with pytest.raises(ValueError, match="list or dict"):
        jc.sweep(jc.LVQ1(), X, Y, over={"learning_rate": iter([0.1])})
    with pytest.raises(ValueError, match="steps"):
        jc.WTA().init(X, steps=0)


def test_a_history_cannot_pass_from_held_out_rows_to_training_rows():
    run = jc.train(jc.LVQ1(), X, Y, valid=(X, 1 - Y), steps=10, stop=5)
    with pytest.raises(ValueError, match="pass valid again"):
        run.resume(X, Y)


def test_rankings_and_plots_say_what_results_they_need():
    run = jc.train(jc.LVQ1(), X, Y, steps=10)
    results, (_, ax) = jc.sweep(jc.LVQ1(), X, Y, steps=10), jc.plots.figure()
    with pytest.raises(TypeError, match="sweep"):
        jc.ranking(run.history)
    with pytest.raises(ValueError, match="no curves"):
        jc.ranking(results[["diverged"]])
    with pytest.raises(TypeError, match=r"run\.history"):
        jc.plots.curves(run, ax=ax)
    with pytest.raises(ValueError, match="must be two of"):
        jc.plots.heat_map(results, ax=ax)
