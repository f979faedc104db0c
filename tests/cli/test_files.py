"""Files as analysts have them, from `fit` to `predict`."""

import io
import re
import shutil
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import jaxcomp as jc


@pytest.fixture(autouse=True)
def inputs(tmp_path, monkeypatch):
    shutil.copytree(Path(__file__).parents[1] / "fixtures" / "inputs", tmp_path / "work")
    monkeypatch.chdir(tmp_path / "work")


def answers(printed):
    return pd.read_csv(io.StringIO(printed.out), skip_blank_lines=False)


def test_an_identifier_is_refused_with_the_flag_that_drops_it(run):
    assert run("fit id_with_gaps.csv --label kind", 1).err.endswith("--drop id\n")
    run("fit id_with_gaps.csv --label kind --drop id --out m --folds 0")
    assert "Accuracy: 100.00%" in run("predict m id_with_gaps_new.csv").err


@pytest.mark.parametrize(
    ("line", "features"),
    [
        ("toolbox.data --label 3", ["height", "mass"]),
        ("r_write_table.txt --label kind", ["height", "mass"]),
        ("tiny.arff --label kind", ["height", "mass"]),
    ],
)
def test_other_programs_files_keep_their_names(run, line, features):
    assert "4 rows, 2 features, 2 classes" in run(f"fit {line} --out m --folds 0").err
    assert jc.load("m").feature_names_in_.tolist() == features


def test_a_doubled_tab_is_one(run):
    assert "6 rows, 2 features" in run("fit doubled_tab.txt --label 3 --folds 0").err


def test_a_format_that_is_not_read_is_named(run):
    assert "ESOM's .lrn format" in run("fit tiny.lrn", 1).err


def test_a_measurement_is_no_label_but_can_be_a_target(run):
    for line in ("fit", "sweep", "fit --map 3x3"):
        assert "so it is a measurement" in run(f"{line} continuous_label.csv --label price", 1).err
    run("fit continuous_label.csv --label price --categorical price --folds 0 --steps 10")
    out = run("fit continuous_label.csv --target price --out m").out
    error, baseline = map(float, re.findall(r"(?:validation:|gives) ([\d.]+)", out))
    printed = run("predict m continuous_label.csv")
    assert error < 2 * baseline
    assert "Root mean square error" in printed.err
    assert answers(printed).prediction.between(10, 29.2).all()


def test_a_model_remembers_its_label_column(run):
    run("fit unnamed_numbers.data --label 1 --out m --folds 0")
    printed = run("predict m unnamed_numbers.data")
    assert answers(printed).prediction.tolist() == [1, 1, 1, 2, 2, 2]
    assert "Accuracy: 100.00%" in printed.err
    assert "confusion.png" in run("plot m unnamed_numbers.data").err
    for content in ("9.5,7\n1.5,6\n", ",9.5,7\n,1.5,6\n"):
        Path("new.csv").write_text(content)
        assert answers(run("predict m new.csv")).prediction.tolist() == [2, 1]


def test_a_map_with_labels_predicts_them(run):
    run("fit labelled_map.csv --label kind --map 2x2 --out m")
    table = answers(run("predict m labelled_map.csv --details"))
    assert table.prediction.tolist() == list("aaabbb")
    assert (table.score_a > 0.5).tolist() == [True] * 3 + [False] * 3


def test_weights_come_from_a_dat_file_or_a_column(run):
    Path("w.csv").write_text("x,people\n0,9\n10,1\n")
    for data in ("weighted.dat", "w.csv --weight people"):
        run(f"fit {data} --units 1 --out m")
        assert jc.load("m").prototypes_.item() == pytest.approx(1, abs=0.03)


def test_empty_rows_get_no_answer_and_empty_columns_are_left_out(run):
    Path("sea.csv").write_text("a,land,b,kind\n0,,0,x\n0,,1,x\nNA,,NA,x\n5,,5,y\n5,,6,y\n")
    notes = run("fit sea.csv --label kind --missing ignore --out m --folds 0").err
    assert "left out 1 column with no values: 'land'" in notes
    assert "left out 1 row with no values, from line 4" in notes
    printed = run("predict m sea.csv --details")
    assert answers(printed).prediction.fillna("").tolist() == ["x", "x", "", "y", "y"]
    assert "no answer for 1 row" in printed.err
    assert "(4 of 4)" in printed.err


@pytest.fixture
def patients():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "Patient no": rng.permutation(900)[:120],
            "Name": [f"name {n}" for n in range(120)],
            "Age": rng.integers(20, 80, 120),
            "Ward": rng.choice(["North", "South", "East"], 120),
            "Smoker": rng.choice(["Yes", "no", "NO"], 120),
            "Dose": np.where(np.arange(120) == 5, np.nan, rng.random(120)),
        }
    )
    return frame.assign(
        Outcome=np.where((frame.Ward == "East") & (frame.Smoker == "Yes"), "ill", "well")
    )


def test_one_message_lists_every_decision_and_its_flags_settle_them(run, patients):
    patients.to_excel("p.xlsx", index=False, startrow=2)
    message = run("fit p.xlsx --label outcome", 1).err
    flags = message.rpartition("or use ")[2].strip()
    assert "4 things need a decision" in message
    assert "line 9 has no value in 'Dose'" in message
    assert flags == "--drop Name --drop 'Patient no' --categorical Ward --missing ignore"

    out = run(f"fit p.xlsx --label outcome {flags} --out p.jaxcomp --class-weight balanced").out
    held_out = float(re.search(r"5-fold cross-validation: ([\d.]+)%", out)[1])
    counts = pd.read_csv("p.confusion.csv", index_col="true")
    assert counts.sum(axis=1).to_dict() == patients.Outcome.value_counts().to_dict()
    assert 100 * np.trace(counts) / 120 == pytest.approx(held_out, abs=0.01)
    assert held_out > 95

    Path("new.csv").write_text("dose,smoker,ward,age\n0.5,y,east,40\n0.5,n,east,40\n")
    assert answers(run("predict p.jaxcomp new.csv")).prediction.tolist() == ["ill", "well"]
    model = jc.load("p.jaxcomp")
    assert model.score(patients[model.feature_names_in_], patients.Outcome) > 0.95

    Path("new.csv").write_text(
        "dose,smoker,ward,age,outcome\n1,TRUE,east,40,ILL\n1,0,West,40,dead\n"
    )
    with warnings.catch_warnings(action="default"):
        notes = run("predict p.jaxcomp new.csv").err
    assert "'Ward' has the category 'West'" in notes
    assert "never predicts 'dead'" in notes
    assert "Accuracy: 50.00%" in notes


def test_the_cross_validated_score_is_not_the_flattering_one(run):
    rng = np.random.default_rng(0)
    np.savez("noise.npz", X=rng.normal(size=(100, 40)), y=np.arange(100) % 2)
    trained, held_out = map(
        float, re.findall(r"Accuracy on .*: ([\d.]+)%", run("fit noise.npz").out)
    )
    assert trained > 90
    assert held_out < 65


def test_the_profile_of_clusters_is_written(run):
    run("fit labelled_map.csv --drop kind --map 2x2 --clusters 2 --layer x:3 --out m")
    profile = pd.read_csv("m.profile.csv").sort_values("x")
    assert profile.rows.tolist() == [3, 3]
    np.testing.assert_allclose(profile.x, [0.1, 5.1])
    assert (jc.load("m").layers, jc.load("m").layer_weights) == ([["x"]], [3])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--label kind --class-weight c=2", "CLASS=NUMBER for any of 'a', 'b'"),
        ("--drop kind --class-weight balanced", "needs classes"),
        ("--label kind --rule auto --units 3", "leave --units out"),
        ("--label kind --rule glvq --regularization 1", "glvq has no regularization"),
        ("--drop kind --layer z", "--layer names 'z'"),
        ("--drop kind --target y --units 2", "--target is for a map"),
        ("--label kind --sheet one", "only a workbook has sheets"),
    ],
)
def test_options_that_do_not_fit_are_named(run, options, message):
    assert message in run(f"fit labelled_map.csv {options}", 1).err
