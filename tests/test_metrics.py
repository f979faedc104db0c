"""Errors, distances and scores, with cosine distance and missing values from end to end."""

import numpy as np
import pytest
from handmade import run_of
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn.metrics import roc_auc_score

import jaxcomp as jc
from jaxcomp import metrics

NAN = np.nan
PAIR = jc.Grid.rectangular(1, 2)


def test_the_quantization_error_is_a_plain_distance():
    run = run_of(jc.WTA(), [[3, 4], [6, 8]])
    assert metrics.quantization_error(run, [[0, 0]]) == 5
    assert metrics.distances(run, [[0, 0], [3, 4]]).tolist() == [[5, 10], [0, 5]]
    assert metrics.quantize(run, [[7, 7]]).tolist() == [[6, 8]]


def test_integer_rows_do_not_wrap_around():
    run, row = run_of(jc.WTA(), [[10], [190]]), np.array([[200]], np.uint8)
    assert (metrics.winners(run, row), metrics.errors(run, row)) == (1, 10)


@pytest.mark.parametrize(
    "rule",
    [jc.SOM(PAIR, learning_rate=0.5, radius=0), jc.BatchSOM(PAIR, radius=0)],
    ids=lambda rule: type(rule).__name__,
)
class TestOneStepFromAGivenStart:
    def test_cosine_picks_the_same_direction(self, rule):
        rule, X = rule.replace(distance="cosine"), [[1, 0]]
        run = jc.train(rule, X, start=[[10, 0], [1, 1]], steps=1)
        assert run.state.weights.tolist() == [[1 if rule.batch else 5.5, 0], [1, 1]]
        assert run.predict(X) == 0
        assert metrics.quantize(run, X)[0, 1] == 0
        assert metrics.quantization_error(run, X) == run.history["quantization_error"][-1] == 0
        np.testing.assert_allclose(metrics.distances(run, X), [[0, 1 - 0.5**0.5]], atol=1e-6)

    def test_a_gap_counts_in_no_distance_and_moves_no_weight(self, rule):
        X, start = [[NAN, 9], [0, 0]], [[0, 0], [100, 10]]
        run = jc.train(rule, X, start=start, steps=2, missing="ignore")
        assert run.state.weights.tolist() == [[0, 0], [100, 9 if rule.batch else 9.5]]
        assert run.predict(X).tolist() == [1, 0]
        assert metrics.errors(run, [[NAN, 12]]) == (3 if rule.batch else 2.5)
        assert metrics.quantization_error(run, [[3, 4], [NAN, NAN]]) == 5


def test_topographic_error_uses_cosine_too():
    weights, grid = [[10, 0], [1, 1], [9, 1]], jc.Grid.rectangular(1, 3)
    assert (
        metrics.topographic_error(run_of(jc.SOM(grid, distance="cosine"), weights), [[1, 0]]) == 1
    )
    assert metrics.topographic_error(run_of(jc.SOM(grid), weights), [[1, 0]]) == 0


def test_cosine_with_a_gap_compares_the_features_that_are_there():
    run = run_of(jc.WTA(distance="cosine", missing="ignore"), [[0, 1, 1], [99, 2, 0]])
    np.testing.assert_allclose(
        metrics.distances(run, [[NAN, 5, 0]]), [[1 - 0.5**0.5, 0]], atol=1e-6
    )


def test_gaps_are_filled_from_the_winner_and_nothing_else_changes():
    run, X = run_of(jc.WTA(), [[0, 0], [100, 10]]), np.array([[NAN, 9.1], [0.1, NAN]])
    assert metrics.fill_gaps(run, X).tolist() == [[100, 9.1], [0.1, 0]]
    assert np.isnan(X[0, 0])
    with pytest.raises(ValueError, match="NaN at row 0, column 0"):
        metrics.quantization_error(run, X)


@pytest.mark.parametrize(
    "labels", [["dog", "cat"], [20, 10], [1, -1], [True, False], [2**41, 2**40]]
)
def test_scores_are_in_sorted_class_order(labels):
    run = run_of(jc.LVQ1(), [[0], [3]], labels)
    scores = metrics.class_scores(run, [[1], [0], [1e6]])
    np.testing.assert_allclose(scores, [[0.2, 0.8], [0, 1], [0.5, 0.5]], atol=1e-5)


@pytest.mark.parametrize(
    "rule",
    [jc.LVQ1(), jc.LVQ1(distance="dot"), jc.GLVQ(distance="cosine"), jc.GMLVQ(rank=1)],
    ids=["euclidean", "dot", "cosine", "learned"],
)
@given(
    weights=arrays(int, (4, 2), elements=st.integers(-2, 2)),
    X=arrays(float, (9, 2), elements=st.sampled_from([-1e6, -1, 0, 0.5, 2, 1e9])),
)
def test_the_top_score_is_the_prediction_even_in_a_tie(rule, weights, X):
    run = run_of(rule, weights, ["c", "a", "b", "a"])
    scores = metrics.class_scores(run, X)
    assert (scores >= 0).all()
    np.testing.assert_allclose(scores.sum(axis=1), 1)
    np.testing.assert_array_equal(np.array(["a", "b", "c"])[scores.argmax(axis=1)], run.predict(X))


def test_scores_rank_held_out_rows(iris):
    X, y = iris
    run = jc.train(jc.LVQ1(), X[::2], y[::2])
    assert roc_auc_score(y[1::2], metrics.class_scores(run, X[1::2]), multi_class="ovr") > 0.98


def test_scores_need_labels():
    with pytest.raises(TypeError, match="WTA has none"):
        metrics.class_scores(run_of(jc.WTA(), [[0]]), [[0]])
