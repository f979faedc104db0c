"""A whole study in one call: every cell is its own `train` call, and nothing leaks."""

import datetime

import jax
import numpy as np
import optax
import pandas as pd
import pytest
import xarray
from sklearn import metrics
from sklearn.datasets import load_wine
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    ParameterSampler,
    RepeatedStratifiedKFold,
    ShuffleSplit,
)

import jaxcomp as jc
from jaxcomp.driving import driver
from jaxcomp.planning import pools

X, CODES = load_wine(return_X_y=True)
Y = np.array(["barolo", "grignolino", "barbera"])[CODES]
RULES = {"LVQ1": jc.LVQ1(), "LVQ3": jc.LVQ3(), "GMLVQ": jc.GMLVQ()}
OVER = {"window": [0.1, 0.3], "units": [3, 6], "rows": [30, 90], "steps": [200, 500]}
CURVES = ["accuracy", "train_accuracy", "balanced_accuracy", "auc", "distortion"]


@pytest.fixture(scope="module")
def study():
    folds = RepeatedStratifiedKFold(n_splits=3, n_repeats=2, random_state=0)
    job = {"start": jc.OLVQ1(), "standardize": True, "checkpoints": 2, "curves": CURVES}
    return jc.sweep(RULES, X, Y, over=OVER, folds=folds, seeds=2, progress=False, **job)


def rows_of(results, fold, rows=np.inf):
    rank = results.row_rank.sel(fold=fold).values
    return (rank >= 0) & (rank < rows), rank == -1


@pytest.mark.parametrize(
    ("rule", "units", "rows", "steps"),
    [("LVQ1", 3, 30, 500), ("LVQ3", 6, 90, 200), ("GMLVQ", 6, 30, 500)],
)
def test_a_cell_equals_its_own_train_call(study, rule, units, rows, steps):
    train, test = rows_of(study, 4, rows)
    own = RULES[rule].replace(window=0.3) if rule == "LVQ3" else RULES[rule]
    job = {"units": units, "steps": steps, "seed": 1}
    run = jc.train(own, X[train], Y[train], start=jc.OLVQ1(), standardize=True, **job)
    taken = jc.run_from(study, rule=rule, window=0.3, rows=rows, fold=4, **job)
    for one, other in zip(*map(jax.tree.leaves, (taken.state, run.state)), strict=True):
        np.testing.assert_allclose(one, other, atol=1e-4, rtol=1e-4)
    assert repr(taken.rule) == repr(run.rule)
    np.testing.assert_array_equal(taken.predict(X), run.predict(X), strict=True)

    cell = study.sel(rule=rule, window=0.3, rows=rows, fold=4, step=500, **job)
    predicted = run.predict(X[test])
    assert cell.accuracy == pytest.approx(metrics.accuracy_score(Y[test], predicted))
    assert cell.train_accuracy == pytest.approx(np.mean(run.predict(X[train]) == Y[train]))
    assert cell.balanced_accuracy == pytest.approx(
        metrics.balanced_accuracy_score(Y[test], predicted)
    )
    scores = jc.metrics.class_scores(run, X[test])
    assert cell.auc == pytest.approx(metrics.roc_auc_score(Y[test], scores, multi_class="ovr"))
    assert cell.distortion == pytest.approx(np.mean(jc.metrics.errors(run, X[test]) ** 2), rel=1e-3)


def test_a_first_phase_and_scaling_are_the_chain_by_hand():
    Z = (X - X.mean(axis=0)) / X.std(axis=0)
    coarse = jc.train(jc.GMLVQ(), Z, Y, units=6, seed=2)
    fine = jc.train(jc.GMLVQ(0.01), Z, Y, start=coarse.state, seed=2, steps=300)
    job = {"units": 6, "seed": 2, "steps": 300, "standardize": True}
    chained = jc.train(jc.GMLVQ(0.01), X, Y, start=jc.GMLVQ(), **job)
    np.testing.assert_allclose(chained.state.weights, fine.state.weights, atol=1e-4)
    np.testing.assert_allclose(chained.start.memory.omega, coarse.state.memory.omega, atol=1e-4)
    np.testing.assert_allclose(jc.metrics.errors(chained, X), jc.metrics.errors(fine, Z), atol=1e-3)


def test_the_shape_of_the_results(study):
    assert study.accuracy.dims == ("rule", *OVER, "seed", "fold", "step")
    assert study.step.values.tolist() == [200, 250, 500]
    short = study.accuracy.sel(steps=200)
    np.testing.assert_array_equal(short.sel(step=500), short.sel(step=200))
    assert study.length.dims == ("steps",)
    assert study.weights.sel(units=3, unit=slice(3, None)).isnull().all()
    assert study.labels.sel(units=3, fold=0).values.tolist() == [*np.unique(Y), "", "", ""]


def test_subsets_are_nested_and_stratified(study):
    (small, test), (large, _) = rows_of(study, 1, 30), rows_of(study, 1, 90)
    assert (small.sum(), large.sum()) == (30, 90)
    assert not (small & ~large).any()
    assert not (large & test).any()
    np.testing.assert_allclose(np.bincount(CODES[small]), 30 * np.bincount(CODES) / len(X), atol=1)


def test_a_rule_that_lacks_an_argument_fills_it_and_is_ranked_once(study):
    lvq1 = study.weights.sel(rule="LVQ1")
    np.testing.assert_array_equal(lvq1.sel(window=0.1), lvq1.sel(window=0.3))
    table = jc.ranking(study)
    assert table.rule.value_counts().to_dict() == {"LVQ1": 8, "LVQ3": 16, "GMLVQ": 8}
    assert (table.window.isna() == (table.rule != "LVQ3")).all()
    assert len(jc.ranking(study.sel(window=0.3))) == 24
    assert jc.run_from(study, rule="LVQ1", units=3, rows=30, steps=200, seed=0, fold=0).rows == 30


def test_shared_runs_starts_and_first_phases_are_worked_out_once(monkeypatch):
    runs, drive = [], driver.drive

    def counted(feeder, *arguments):
        runs.extend([type(feeder.plan.rule).__name__] * feeder.tile.count)
        return drive(feeder, *arguments)

    monkeypatch.setattr(driver, "drive", counted)
    rules = [jc.LVQ1(0.01), jc.LVQ3(0.01)]
    over = {"window": [0.1, 0.2, 0.3], "steps": [10, 20]}
    jc.sweep(rules, X, Y, over=over, start=jc.OLVQ1(0.1), folds=2, seeds=2, curves=[])
    assert pd.Series(runs).value_counts().to_dict() == {"OLVQ1": 4, "LVQ1": 8, "LVQ3": 24}


def test_rules_and_runs_come_back_from_netcdf(study, tmp_path):
    study.to_netcdf(tmp_path / "study.nc")
    loaded = xarray.load_dataset(tmp_path / "study.nc")
    xarray.testing.assert_identical(loaded, study)
    assert type(jc.best_rule(loaded)).__name__ == jc.best(study)["rule"]
    assert jc.best_rule(loaded.sel(rule="LVQ3", window=[0.3])).window == 0.3
    place = {"rule": "GMLVQ", "units": 6, "rows": 90, "steps": 500, "seed": 0, "fold": 1}
    run = jc.run_from(loaded, **place)
    assert jc.metrics.relevances(run).std() > 0.005
    jc.save(tmp_path / "run.jaxcomp", run)
    test = rows_of(study, 1)[1]
    right = jc.load(tmp_path / "run.jaxcomp").predict(X[test]) == Y[test]
    assert run.history.accuracy[-1] == pytest.approx(right.mean())


@pytest.mark.parametrize(
    "rate",
    [jc.linear(0.3), optax.cosine_decay_schedule(0.3, 50), np.linspace(0.3, 0, 50)],
    ids=type,
)
def test_best_rule_holds_the_real_schedule_and_not_its_name(iris, rate):
    job = {"steps": 50, "start": iris[0][:3] * 0}
    results = jc.sweep(
        jc.WTA(), iris[0], over={"learning_rate": {"constant": 0.0, "linear": rate}}, **job
    )
    assert jc.best(results)["learning_rate"] == "linear"
    again = jc.train(jc.best_rule(results), iris[0], **job)
    np.testing.assert_allclose(again.state.weights, results.weights[1, 0], atol=1e-5)


def test_a_list_of_whole_settings(iris):
    space = {
        "window": np.linspace(0.1, 0.4, 20),
        "learning_rate": [0.01, jc.cosine(0.05)],
        "units": [3, 6],
    }
    entries = [*ParameterSampler(space, 12, random_state=0), {"window": 0.05}]
    results = jc.sweep(jc.LVQ21(0.02), *iris, over=entries, units=9, steps=100, curves=["accuracy"])
    for number in (0, 7, 12):
        given = dict(entries[number])
        units = given.pop("units", 9)
        run = jc.train(jc.LVQ21(0.02).replace(**given), *iris, units=units, steps=100)
        taken = jc.run_from(results, setting=number)
        np.testing.assert_allclose(taken.state.weights, run.state.weights, atol=1e-5)
        assert repr(taken.rule) == repr(run.rule)
    best = jc.best(results)
    assert best["window"] == entries[best["setting"]]["window"] == jc.best_rule(results).window


def test_starts_and_rules_of_every_kind_share_a_sweep(iris):
    rules = {
        "map": jc.SOM(jc.Grid.rectangular(2, 2)),
        "wta": jc.WTA(),
        "lvq": jc.LVQ1(),
        "oja": jc.Oja(),
    }
    over = {"start": ["samples", "uniform"], "units": [3, 5]}
    results = jc.sweep(rules, *iris, over=over, steps=100, folds=2)
    assert set(jc.ranking(results).rule) == {"lvq"}
    assert len(jc.ranking(results, "quantization_error")) == 2 + 4 + 4
    assert len(jc.ranking(results, "angle")) == 4
    train = rows_of(results, 0)[0]
    run = jc.train(jc.WTA(), iris[0][train], start="uniform", units=5, steps=100)
    np.testing.assert_allclose(
        results.weights.sel(rule="wta", start="uniform", units=5, seed=0, fold=0),
        run.state.weights,
        atol=1e-5,
    )


def test_a_large_tables_folds_are_scaled_one_at_a_time(monkeypatch):
    job = {"folds": 3, "seeds": 2, "steps": 200, "standardize": True, "start": jc.OLVQ1(0.1)}
    together = jc.sweep(jc.LVQ1(), X, Y, **job)
    monkeypatch.setattr(pools, "_POOLED_VALUES", 0)
    xarray.testing.assert_allclose(jc.sweep(jc.LVQ1(), X, Y, **job), together, atol=1e-4)


def test_a_journal_serves_a_whole_study(tmp_path, monkeypatch):
    job = {
        "over": {"units": [3, 6]},
        "start": jc.OLVQ1(0.1),
        "folds": 2,
        "steps": 50,
        "journal": tmp_path,
    }
    whole = jc.sweep(RULES, X, Y, **job)
    sorted(tmp_path.iterdir())[2].unlink()
    xarray.testing.assert_identical(jc.sweep(RULES, X, Y, **job), whole)
    monkeypatch.delattr("jaxcomp.engines.advance")
    xarray.testing.assert_identical(jc.sweep(RULES, X, Y, **job), whole)


class TestNoiseScoresAtChance:
    rng = np.random.default_rng(0)
    noise, labels = rng.normal(size=(200, 50)), np.arange(200) % 2

    @pytest.mark.parametrize(
        "route",
        [
            {"start": jc.OLVQ1()},
            {"start": jc.GMLVQ(), "standardize": True},
            {"over": {"rows": [40, 150]}, "start": jc.OLVQ1(), "standardize": True},
            {"folds": ShuffleSplit(5, test_size=0.3, random_state=0), "start": jc.OLVQ1()},
        ],
        ids=["chain", "scaling", "subsets", "splitter"],
    )
    def test_through_every_route(self, route):
        job = {"folds": 5, "units": 20, "steps": 2000, "checkpoints": 1} | route
        results = jc.sweep(jc.LVQ3(), self.noise, self.labels, **job)
        assert results.train_accuracy.mean() > 0.8
        assert abs(results.accuracy.mean() - 0.5) < 0.08

    @pytest.mark.parametrize("folds", [5, GroupKFold(5)], ids=str)
    def test_when_groups_hold_copies_of_a_row(self, folds):
        groups = np.repeat(np.arange(200), 3)
        job = {"units": 150, "steps": 2000, "checkpoints": 1}
        rows = jc.LVQ1(), self.noise[groups], self.labels[groups]
        assert jc.sweep(*rows, folds=5, **job).accuracy.mean() > 0.85
        assert abs(jc.sweep(*rows, folds=folds, groups=groups, **job).accuracy.mean() - 0.5) < 0.08

    def test_held_out_rows_change_nothing_that_a_run_learns(self):
        folds = [(np.arange(150), np.arange(150, 200))]
        job = {
            "folds": folds,
            "standardize": True,
            "start": jc.OLVQ1(),
            "over": {"rows": [50, 150]},
        }
        changed = np.concatenate([self.noise[:150], 9 * self.noise[150:] + 5])
        flipped = np.append(self.labels[:150], 1 - self.labels[150:])
        one = jc.sweep(jc.LVQ3(), self.noise, self.labels, **job)
        np.testing.assert_array_equal(
            jc.sweep(jc.LVQ3(), changed, flipped, **job).weights, one.weights
        )


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"over": {"units": [3, 6]}, "units": 9}, "units is given both"),
        ({"over": {"steps": [5, 6], "learning_rate": [np.ones(5)]}}, "learning_rate has 5 steps"),
        ({"over": {"units": [3, 6]}, "start": jc.LVQ1().init(X[::70], Y[::70])}, "the start has 3"),
        ({"over": {"radius": [1]}}, "'radius', which LVQ1 or LVQ3 cannot sweep"),
        ({"over": [{"window": 0.1}, {"widnow": 0.2}]}, "'widnow'"),
        ({"over": {"rule": [jc.LVQ1()]}}, "pass a dict of rules"),
        ({"over": {"rows": [50, 150]}, "folds": 3}, "rows is 150, but a fold has only 118"),
        ({"over": {"rows": [4], "units": [6]}}, "4 training rows, not 6"),
        ({"folds": [(np.arange(178), [])]}, "fold 0 has no held-out rows"),
        ({"folds": [(np.arange(100), np.arange(90, 178))]}, "both trains on and holds out a row"),
        ({"folds": [(np.arange(100), [500])]}, "from 0 to 177"),
        ({"folds": KFold(3)}, "too few rows to be in every fold"),
        (
            {"folds": [(np.arange(0, 178, 2), [1])], "groups": np.arange(178) // 2},
            "holds out a group",
        ),
        ({"groups": CODES}, "give folds too"),
        ({"folds": 5, "groups": CODES}, "5 folds need at least 5 groups"),
        ({"start": jc.WTA()}, "needs labeled units"),
        ({"start": jc.LVQ1().init(X[::70], Y[::70]), "standardize": True}, "in the data's units"),
        ({"curves": {"mine": lambda state, x, label: x}}, "one number for a row"),
        ({"curves": {"accuracy": lambda state, x, label: x[0]}}, "already a curve 'accuracy'"),
        ({"curves": [np.mean]}, "map names to functions"),
        ({"over": {n: range(1, 3000) for n in ("units", "steps", "rows")}}, "runs would take"),
    ],
)
def test_bad_input_is_named_before_any_training(changes, message, monkeypatch):
    monkeypatch.delattr("jaxcomp.engines.advance")
    with pytest.raises((ValueError, TypeError, MemoryError), match=message):
        jc.sweep([jc.LVQ1(), jc.LVQ3()], X, Y, **changes)


def test_a_trained_start_with_folds_is_refused_and_the_ways_out_work():
    state = jc.train(jc.OLVQ1(), X, Y, steps=10).state
    with pytest.raises(ValueError, match=r"start=jc\.OLVQ1\(\).*rule\.init"):
        jc.sweep(jc.LVQ3(), X, Y, start=state, folds=5)
    fresh = jc.LVQ3().init(state.weights, state.labels)
    assert jc.sweep(jc.LVQ3(), X, Y, start=fresh, folds=5, steps=10).sizes["fold"] == 5


@pytest.mark.parametrize(
    ("keys", "labels"),
    [
        ([1, "two"], Y),
        ([(1, 2), (3, 4)], (CODES > 0).astype(object)),
        ([None, 0.5], CODES.astype(object)),
        ([True, False], CODES.astype(np.uint64) + 2**63),
        (["a", "b"], np.array([datetime.date(2020, 1, day + 1) for day in CODES], "datetime64[D]")),
    ],
)
def test_any_keys_and_labels_can_be_saved(keys, labels, tmp_path):
    over = {"learning_rate": dict(zip(keys, [0.01, 0.02], strict=True))}
    results = jc.sweep(jc.LVQ1(), X, labels, over=over, steps=10, folds=2)
    results.to_netcdf(tmp_path / "results.nc")
    loaded = xarray.load_dataset(tmp_path / "results.nc")
    run = jc.run_from(loaded.isel(learning_rate=1), fold=0)
    assert run.rule.learning_rate == 0.02
    assert set(run.predict(X).tolist()) == set(labels.tolist())


def test_four_rules_compile_few_programs_and_a_second_table_none():
    compiled = []

    def listen(event, seconds, **_):
        compiled.extend([event] * ("backend_compile" in event))

    rules = [jc.LVQ1(), jc.OLVQ1(), jc.LVQ21(), jc.LVQ3()]
    over = {"units": [3, 7, 11], "rows": [20, 40, 60, 80]}
    folds = RepeatedStratifiedKFold(n_splits=5, n_repeats=3, random_state=0)
    jax.monitoring.register_event_duration_secs_listener(listen)
    for table, most in ((slice(None), 40), (slice(30, None), 0)):
        compiled.clear()
        jc.sweep(
            rules,
            X[table],
            Y[table],
            over=over,
            folds=folds,
            steps=100,
            standardize=True,
            curves="accuracy",
            progress=False,
        )
        assert len(compiled) <= most


def test_a_first_phase_that_diverged_marks_its_runs():
    first, job = jc.LVQ1(3.0), {"units": 3, "steps": 20, "curves": []}
    assert jc.sweep(jc.LVQ1(0.0), X, Y, start=first, **job).diverged.item()
    assert not jc.sweep(jc.LVQ1(0.0), X, Y, start=jc.LVQ1(0.01), **job).diverged.item()
