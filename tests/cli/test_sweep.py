"""`jaxcomp sweep`, and the comparison behind it."""

import os
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray

import jaxcomp as jc
from jaxcomp.analysis import comparison
from jaxcomp.cli import inputs, outputs

KINDS = ["$x_$", "=1+1", "Käfer"]
SMALL = "--label 'the kind' --shapes linear --seeds 1 --folds 2 --units 3 --steps 60 --out out"
ONE = f"sweep plants.csv {SMALL} --rules lvq1 --rates 0.03"


@pytest.fixture(autouse=True)
def plants(tmp_path, monkeypatch):
    """Three groups that only a tiny feature on a huge offset tells apart, beside a noisy one."""
    monkeypatch.chdir(tmp_path)
    noise, group = np.random.default_rng(0).normal(size=(2, 36)), np.arange(36) % 3
    frame = pd.DataFrame({"a": 1e9 + group + 0.02 * noise[0], "b": 1e3 * group + 40 * noise[1]})
    frame["the kind"] = np.array(KINDS)[group]
    frame.to_csv("plants.csv", index=False)
    return frame


@pytest.fixture
def undrawn(monkeypatch):
    monkeypatch.setattr(outputs.Folder, "figure", lambda *_: None)


def test_a_sweep_writes_its_results_and_says_how_to_fit_the_best(run):
    printed = run(
        f"sweep plants.csv {SMALL} --rules LVQ2.1 lvq1 --rates 0.03 0.01 --windows 0.1 0.2"
    )
    assert set(os.listdir("out")) == {
        *("lvq1.nc", "lvq21.nc", "ranking.csv", "curves.png", "heat_map.png")
    }
    ranking = pd.read_csv("out/ranking.csv")
    assert ranking["rule"].value_counts().to_dict() == {"LVQ21": 4, "LVQ1": 2}
    assert (ranking["window"].isna() == (ranking["rule"] == "LVQ1")).all()
    assert ranking[["mean", "runs", "diverged"]].drop_duplicates().values.tolist() == [[1, 2, 0]]
    results = xarray.load_dataset("out/lvq21.nc")
    assert results["labels"].sel(fold=0).values.tolist() == KINDS
    assert len(jc.ranking(results)) == 4

    run(printed.out.splitlines()[-1].strip().removeprefix("jaxcomp "))
    fitted = jc.load("jaxcomp-output/plants.jaxcomp").run_
    assert ranking.loc[0, ["rule", "schedule", "window"]].tolist() == ["LVQ21", "linear 0.03", 0.1]
    assert (
        fitted.rule.describe()
        == jc.LVQ21(jc.schedules.named("linear", 0.03), window=0.1).describe()
    )
    assert (fitted.state.step, len(fitted.labels)) == (60, 3)


def test_the_options_for_reading_can_be_typed_again():
    reading = inputs.Reading(label="k", drop=("-x", "y z"), header=False, decimal=",")
    typed = "--label k --drop=-x --drop 'y z' --no-header --decimal ,"
    assert shlex.join(reading.as_typed()) == typed


def test_each_fold_is_scaled_by_its_training_rows_and_weights_come_back_unscaled(
    run, plants, undrawn
):
    plants.loc[0, "b"] = 1e6  # It would swamp the scale of the fold that holds it out.
    plants.to_csv("plants.csv", index=False)
    run(ONE)
    results = xarray.load_dataset("out/lvq1.nc")
    X, y = plants[["a", "b"]].to_numpy(), plants["the kind"].to_numpy()
    for fold in range(2):
        rows = results["fold_of_row"].values != fold
        mean, spread = X[rows].mean(axis=0), X[rows].std(axis=0)
        scaled = (X - mean) / spread
        rule = jc.LVQ1(jc.schedules.named("linear", 0.03))
        alone = jc.train(rule, scaled[rows], y[rows], units=3, steps=60)
        swept = results.sel(fold=fold, step=60).squeeze()
        weights = (swept["weights"].values - mean) / spread
        np.testing.assert_allclose(weights, alone.state.weights, atol=1e-4)
        assert swept["accuracy"] == pytest.approx(np.mean(alone.predict(scaled[~rows]) == y[~rows]))


def test_gaps_are_refused_unless_ignored(run, plants, undrawn):
    plants.iloc[4, 0] = plants.iloc[8, 1] = np.nan
    plants.to_csv("plants.csv", index=False)
    assert "--missing ignore" in run(ONE, status=1).err
    assert "--missing ignore" in run(f"{ONE} --missing ignore").out
    assert pd.read_csv("out/ranking.csv")["mean"].tolist() == [1]


def test_a_second_sweep_keeps_the_first(run, undrawn):
    run(ONE)
    first = Path("out/lvq1.nc").read_bytes()
    run(ONE.replace("0.03", "0.01"))
    assert Path("out/lvq1.earlier-1.nc").read_bytes() == first
    assert "linear 0.03" in Path("out/ranking.earlier-1.csv").read_text()
    assert "linear 0.01" in Path("out/ranking.csv").read_text()


def test_a_stopped_sweep_carries_on_and_serves_no_other(run, monkeypatch, undrawn):
    def interrupt(_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(comparison, "ranking", interrupt)
        run(ONE, status=130)
    message = run(ONE.replace("0.03", "0.01"), status=1).err
    assert f"{Path('out/unfinished-sweep')} holds runs of a sweep with other" in message
    monkeypatch.delattr("jaxcomp.training.journal.Journal.write")  # Nothing is left to run.
    run(ONE)
    assert sorted(os.listdir("out")) == ["lvq1.nc", "ranking.csv"]


def test_a_sweep_in_which_everything_diverges_recommends_nothing(run, plants):
    plants["the kind"] = np.repeat(KINDS, 12)
    plants.to_csv("plants.csv", index=False)
    printed = run(ONE.replace("0.03", "0.9").replace("linear", "constant").replace("60", "3000"))
    assert "Every setting had a run that diverged" in printed.out
    assert "jaxcomp fit" not in printed.out
    assert {"curves.png", "heat_map.png"} < set(os.listdir("out"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--rules som", "'som'"),
        ("--shapes wavy", "'wavy'"),
        ("--rates 0", "rate"),
        ("--rates=-0.1", "rate"),
        ("--windows 1.5", "window"),
        ("--folds 1", "folds"),
        ("--folds 151", "folds"),
        ("--seeds 0", "seeds"),
        ("--steps 0", "steps"),
        ("--units 2", "3 classes"),
        ("--drop species", "--label"),
        ("--out plants.csv", "not a folder"),
    ],
)
def test_a_bad_option_is_one_line(run, options, message):
    printed = run(f"sweep iris {options}", status=1)
    assert message in printed.err.splitlines()[-1]
    assert not printed.out


def test_a_second_sweep_cannot_disturb_one_at_work(run, tmp_path, monkeypatch):
    line = (
        f"sweep iris --rules lvq1 --shapes linear --rates 0.1 --steps 50 --out {tmp_path / 'out'}"
    )
    compare, second = comparison.compare, []

    def interrupted(*arguments, **options):
        monkeypatch.setattr(comparison, "compare", compare)
        second.append(run(line, status=1).err)
        return compare(*arguments, **options)

    monkeypatch.setattr(comparison, "compare", interrupted)
    assert "Always answering 'setosa' gives 33.33%" in run(line).out
    assert "another sweep is at work" in second[0]
