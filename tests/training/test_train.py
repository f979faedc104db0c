import pickle
import subprocess
import sys

import jax
import numpy as np
import optax
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jaxcomp as jc
from jaxcomp.planning.sample_order import Stream

SMALL = np.arange(40.0).reshape(20, 2)
HALVES = np.arange(20) // 10


def spoilt(value):
    X = SMALL.copy()
    X[3, 1] = value
    return X


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"X": spoilt(np.nan)}, "NaN at row 3, column 1"),
        ({"X": spoilt(np.inf)}, "inf at row 3, column 1"),
        ({"X": spoilt(-np.inf), "missing": "ignore"}, "inf at row 3, column 1"),
        ({"X": spoilt(1e30)}, "row 3, column 1, too large to square"),
        ({"X": SMALL * 1e-30}, "too little to square"),
        ({"X": SMALL + 1e9}, "subtract the mean"),
        (
            {"X": np.nan * SMALL, "missing": "ignore"},
            "X has no values",
        ),
        ({"X": SMALL[:, 0]}, r"\[rows, features\]"),
        ({"X": SMALL[:0], "y": []}, "X is empty"),
        ({"X": [["a", "b"]] * 20}, "table of numbers"),
        ({"y": None}, "needs labels"),
        ({"y": HALVES[:5]}, "each of 20 rows"),
        ({"y": [7] * 20}, "only one class, 7"),
        ({"y": [None, *"a" * 9, *"b" * 10]}, "no label at row 0"),
        ({"units": 1}, "between the 2 classes and the 20 training rows"),
        ({"units": {0: 1, 1: 1, 5: 1}}, "label 5"),
        ({"steps": 0}, "steps must be a whole number"),
        ({"steps": 5, "order": [0, 1]}, "order has 2 steps, but steps gives 5"),
        ({"order": [0, 20]}, "order names row 20"),
        ({"start": "best"}, "start must be one of"),
        ({"start": jc.LVQ1().init(np.eye(3), [0, 1, 1])}, "start has 3 features, but X has 2"),
        ({"start": jc.LVQ1().init(np.eye(2), ["0", "1"])}, "are none of y's"),
        ({"valid": (np.eye(3), [0, 1, 1])}, "valid X has 3 features"),
        ({"rule": jc.LVQ1(optax.linear_schedule(0.1, -0.1, 50))}, "learning_rate must be"),
        ({"rule": jc.LVQ1}, "rule must be a rule"),
    ],
)
def test_bad_input_is_named_before_any_training(changes, message, monkeypatch):
    monkeypatch.delattr("jaxcomp.engines.advance")
    with pytest.raises((ValueError, TypeError), match=message):
        jc.train(**{"rule": jc.LVQ1(), "X": SMALL, "y": HALVES} | changes)


def test_a_start_may_lack_a_class():
    rule = jc.LVQ1(0.5)
    with pytest.warns(UserWarning, match=r"no prototype of \['c'\]"):
        run = jc.train(
            rule, [[1], [9]], ["c", "b"], start=rule.init([[0], [8]], ["a", "b"]), order=[0, 1]
        )
    assert run.state.weights.tolist() == [[-0.5], [8.5]]
    assert run.history.accuracy[-1] == 0.5


def test_predict_names_a_bad_cell():
    with pytest.raises(ValueError, match="NaN at row 3, column 1"):
        jc.train(jc.LVQ1(), SMALL, HALVES).predict(spoilt(np.nan))


@pytest.mark.parametrize(
    "pair", [["cat", "dog"], [10, 20], [-1, 1], [False, True], [2**40, 2**41], [0.1, 0.7]]
)
def test_labels_come_back_unchanged(pair):
    y = np.array(pair)[HALVES]
    first = jc.train(jc.OLVQ1(), SMALL, y)
    run = jc.train(jc.LVQ3(), SMALL, y, start=first.state)
    predicted = run.predict(SMALL)
    assert predicted.dtype == y.dtype
    assert predicted.tolist() == y.tolist()
    assert sorted(set(run.state.labels.tolist())) == pair
    assert run.state.step == run.state.horizon
    np.testing.assert_array_equal(run.start.weights, first.state.weights)


def test_a_small_class_gets_a_prototype_but_no_more_than_its_rows():
    X, y = np.random.default_rng(0).normal(size=(52, 2)), ["a"] * 50 + ["b"] * 2
    assert "b" in jc.train(jc.LVQ1(), X, y, steps=1).labels
    assert jc.train(jc.LVQ1(), X, y, units=2, steps=1).labels.tolist() == ["a", "b"]
    with pytest.raises(ValueError, match=r"'b' has 2 training rows, too few for 3"):
        jc.train(jc.LVQ1(), X, y, units={"a": np.int64(3), "b": 3})


@pytest.mark.parametrize("start", ["samples", "kmeans", "uniform"])
def test_prototypes_of_a_class_start_apart_and_within_its_range(start):
    X = 1000 + np.array([[0.0]] * 30 + [[0.25]] + [[0.75]] * 30 + [[1.0]])
    run = jc.train(jc.LVQ1(), X, X[:, 0] > 1000.5, units=4, start=start, steps=1)
    first = run.start.weights[:, 0] - 1000
    assert len(set(first.tolist())) == 4
    assert 0 <= first[:2].min() <= first[:2].max() <= 0.25 < 0.75 <= first[2:].min() <= 1


def test_sorted_data_is_shuffled():
    run = jc.train(jc.WTA(), np.repeat([[0], [10]], 100, axis=0), units=2)
    np.testing.assert_allclose(np.sort(run.state.weights[:, 0]), [0, 10], atol=0.5)


@given(rows=st.integers(1, 6000), seed=st.integers(0, 99), cut=st.integers(1, 17_999))
def test_each_epoch_shows_every_row_once_wherever_the_stream_is_cut(rows, seed, cut):
    whole = Stream(rows, seed, "shuffle")[0:18_000]
    assert (np.sort(whole[: 3 * rows].reshape(3, rows)) == np.arange(rows)).all()
    np.testing.assert_array_equal(Stream(rows, seed, "shuffle")[cut:18_000], whole[cut:])


def test_independent_draws_miss_a_third_of_the_rows():
    seen = len(set(Stream(5000, 0, "independent")[0:5000])) / 5000
    assert seen == pytest.approx(1 - np.exp(-1), abs=0.02)


@pytest.mark.parametrize("rule", [jc.OLVQ1(), jc.LVQ3(), jc.Oja()], ids=lambda r: type(r).__name__)
def test_a_stopped_and_resumed_run_equals_the_unbroken_one(iris, rule):
    whole = jc.train(rule, *iris, steps=1500)
    resumed = pickle.loads(pickle.dumps(jc.train(rule, *iris, steps=1500, stop=750))).resume(*iris)
    np.testing.assert_array_equal(resumed.state.weights, whole.state.weights)
    assert resumed.history.equals(whole.history)


def test_a_run_resumes_in_the_other_precision(iris):
    stopped = jc.train(jc.OLVQ1(), *iris, steps=400, stop=200)
    with jax.enable_x64(True):
        resumed = np.asarray(stopped.resume(*iris).state.weights)
    assert resumed.dtype == np.float64
    np.testing.assert_allclose(
        resumed, jc.train(jc.OLVQ1(), *iris, steps=400).state.weights, atol=1e-5
    )


def test_curves_are_what_their_names_say():
    rule = jc.LVQ21(learning_rate=0, window=0.2)
    start = rule.init([[3, 4], [6, 8], [50, 50]], [0, 1, 1])
    X, held_out = [[0, 0], [4.5, 6.5]], ([[6, 8], [3, 4], [6, 9], [6, 8]], [1, 1, 1, 7])
    last = jc.train(rule, X, [0, 1], start=start, steps=3, valid=held_out).history.isel(step=-1)
    expected = {"accuracy": 0.5, "quantization_error": 0.25, "in_window": 0, "dead_units": 1}
    expected |= {"train_accuracy": 1, "train_quantization_error": (5 + 4.5**0.5) / 2}
    expected |= {"train_in_window": 0.5, "train_dead_units": 1, "drift": 0}
    assert {name: float(last[name]) for name in last} == pytest.approx(expected)


@pytest.mark.parametrize("offset", [0, 4])
def test_history_is_of_the_data_as_it_was(iris, offset):
    # JAX shares the memory of an array that lies on a 64-byte boundary.
    room = np.empty(iris[0].size + 32, np.float32)
    X = room[-room.ctypes.data % 64 // 4 + offset :][: iris[0].size].reshape(iris[0].shape)
    X[:] = iris[0]
    run = jc.train(jc.LVQ1(), X, iris[1])
    accuracy = np.mean(run.predict(X) == iris[1])
    X[:] = 0
    assert run.history.accuracy[-1] == pytest.approx(accuracy)


def test_divergence_is_reported_while_values_are_finite():
    rule, X, y = jc.LVQ1(0.1), np.full((3, 1), 0.1), [0, 1, 2]
    with pytest.warns(jc.DivergenceWarning, match="LVQ1 diverged by step"):
        run = jc.train(rule, X, y, start=rule.init([[-1], [0], [1]], y), order=np.arange(330) % 3)
    assert run.diverged
    assert 1000 < np.abs(run.state.weights).max() < np.inf


@pytest.mark.parametrize("kind", [jc.LVQ21, jc.LVQ3])
def test_a_runaway_pair_is_reported(kind):
    def sampler(key):
        first, second = jax.random.split(key)
        label = jax.random.bernoulli(first, 0.8).astype(int)
        return 2.0 * label - 1 + jax.random.normal(second, (1,)), label

    with pytest.warns(jc.DivergenceWarning):
        assert jc.train(kind(0.01, window=1), sampler, units=2, steps=2000).diverged


def test_an_overflow_returns_the_last_finite_weights():
    X = 100 * np.array([[2, 0], [-2, 0], [0, 1], [0, -1]])
    with pytest.warns(jc.DivergenceWarning, match="overflowed"):
        run = jc.train(jc.Oja(0.01), X, steps=100)
    assert np.isfinite(run.state.weights).all()


def test_a_seed_gives_the_same_bits_in_another_process_and_import_changes_no_setting():
    program = """
import jax, numpy as np
before = dict(jax.config.values)
import jaxcomp as jc
np.random.seed(123)
run = jc.train(jc.LVQ1(), np.arange(40.0).reshape(20, 2), np.arange(20) // 10, seed=4)
assert before.items() <= jax.config.values.items()
print(np.asarray(run.state.weights).tobytes().hex())
"""
    printed = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, check=True
    ).stdout
    same, other = (jc.train(jc.LVQ1(), SMALL, HALVES, seed=seed).state.weights for seed in (4, 5))
    assert printed.decode().strip() == np.asarray(same).tobytes().hex()
    assert not np.array_equal(same, other)


@given(power=st.integers(-30, 30), seed=st.integers(0, 99))
def test_scaling_the_data_scales_the_weights(iris, power, seed):
    X, y = iris
    plain, scaled = (jc.train(jc.LVQ3(), X * s, y, steps=500, seed=seed) for s in (1, 2.0**power))
    np.testing.assert_allclose(scaled.state.weights, plain.state.weights * 2.0**power, rtol=1e-6)


@given(shift=st.floats(-1e3, 1e3), seed=st.integers(0, 99))
def test_shifting_the_data_shifts_the_weights(iris, shift, seed):
    with jax.enable_x64(True):
        plain, moved = (jc.train(jc.WTA(), iris[0] + s, steps=500, seed=seed) for s in (0, shift))
        np.testing.assert_allclose(moved.state.weights - shift, plain.state.weights, atol=1e-9)


@pytest.mark.parametrize(
    "X",
    [np.ones((1, 3)), np.zeros((5, 3)), np.eye(3, dtype=bool), np.eye(3, dtype=np.uint8) * 200],
    ids=["one row", "duplicates", "booleans", "bytes"],
)
def test_awkward_tables_end_on_their_rows(X):
    run = jc.train(jc.WTA(), X, units=6)
    assert run.state.weights.dtype == np.float32
    np.testing.assert_allclose(run.state.weights[run.predict(X)], X.astype(float))


@pytest.mark.parametrize("part", ["rows", "columns", "labels", "order", "held-out rows"])
def test_a_run_resumes_only_on_its_own_data(iris, part):
    (X, y), order = iris, np.arange(100)
    given = {"X": X, "y": y, "order": order, "valid": (X[:9], y[:9])}
    run = jc.train(jc.LVQ1(), stop=50, **given)
    other = {
        "rows": {"X": X[::-1]},
        "columns": {"X": X[:, ::-1]},
        "labels": {"y": y[::-1]},
        "order": {"order": order[::-1]},
        "held-out rows": {"valid": (X[9:18], y[9:18])},
    }[part]
    with pytest.raises(ValueError, match=f"stopped with other {part.replace('columns', 'rows')}"):
        run.resume(**given | other)
    assert run.resume(**given).state.step == 100


def test_a_standardized_run_resumes_to_the_unbroken_one(iris):
    job = {"standardize": True, "steps": 100, "start": jc.OLVQ1()}
    resumed = jc.train(jc.LVQ3(), *iris, stop=40, **job).resume(*iris)
    np.testing.assert_array_equal(
        resumed.state.weights, jc.train(jc.LVQ3(), *iris, **job).state.weights
    )


@pytest.mark.parametrize(("far", "diverged"), [(9.9, False), (10.1, True)])
def test_a_run_diverges_at_ten_times_the_datas_reach(far, diverged):
    # The rows lie 1 from their middle, and one push takes the unit from there to -far.
    rule, rows = jc.LVQ1(far), [[1.0], [-1.0]]
    start = rule.init([[0.0], [0.0]], [1, 0])
    assert jc.sweep(rule, rows, [0, 1], start=start, order=[0]).diverged.item() == diverged


def test_a_run_that_comes_back_has_still_diverged():
    # Two pushes throw the units out to 11, and two pulls bring them back to 9.5.
    rule, rows = jc.LVQ1(np.array([23.0, 23.0, 0.15, 0.15])), [[1.0], [-1.0]]
    job = {"start": rule.init([[0.5], [-0.5]], [1, 0]), "order": [0, 1, 0, 1]}
    assert not jc.sweep(rule, rows, [0, 1], checkpoints=1, **job).diverged.item()
    assert jc.sweep(rule, rows, [0, 1], checkpoints=2, **job).diverged.item()


def test_a_curve_is_measured_at_the_settings_of_its_step(iris):
    run = jc.train(jc.SOM(jc.Grid.rectangular(3, 3), radius=jc.linear(3, 0.5)), iris[0], steps=50)
    last = jc.metrics.kohonen_cost(run, iris[0], radius=3 - 2.5 * 49 / 50)
    assert run.history["cost"][-1] == pytest.approx(last, rel=1e-4)


def test_a_maps_start_on_a_wide_table_needs_no_full_decomposition(monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1100, 1500)) * np.append([30, 20], np.ones(1498))
    monkeypatch.setattr(np.linalg, "svd", None)
    start = jc.train(jc.SOM(jc.Grid.rectangular(3, 4)), X, steps=1).start.weights
    np.testing.assert_allclose(np.std(start, axis=0)[:2], X.std(axis=0)[:2], rtol=0.02)
