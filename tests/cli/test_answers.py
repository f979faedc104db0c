"""What the commands say of a model is right, and shows its weaknesses."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import jaxcomp as jc


@pytest.fixture(autouse=True)
def _elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_saved_run_matches_columns_by_name(run, iris):
    frame = pd.DataFrame(iris[0], columns=list("abcd"))
    trained = jc.train(jc.LVQ1(), frame, iris[1], steps=500)
    jc.save("m", trained)
    frame[list("dcba")].to_csv("reordered.csv", index=False)
    printed = run("predict m reordered.csv")
    assert printed.out.split()[1:] == trained.predict(frame).astype(str).tolist()
    assert "note" not in printed.err
    run("plot m --out figures")
    assert Path("figures/prototypes.csv").read_text().startswith("unit,label,a,b,c,d\n")


def test_a_run_from_a_frame_without_names_takes_columns_in_order(run, iris):
    jc.save("m", jc.train(jc.LVQ1(), pd.DataFrame(iris[0]), iris[1], steps=500))
    printed = run("predict m iris")
    assert "taken in order" in printed.err
    assert np.mean(np.array(printed.out.split()[1:], int) == iris[1]) > 0.9


def test_a_class_that_is_never_found_shows_and_the_remedy_works(run):
    rng, bought = np.random.default_rng(0), np.arange(1000) < 85
    frame = pd.DataFrame(rng.lognormal(3 + 0.5 * bought[:, None], 1, (1000, 2)))
    frame = frame.set_axis(["revenue", "visits"], axis=1).assign(
        bought=np.where(bought, "yes", "no")
    )
    frame.to_csv("shop.csv", index=False)
    report = run("fit shop.csv --label bought --rule gmlvq --units 2 --out m").out
    predicted = jc.load("m").predict(frame.iloc[:, :2])
    found = pd.read_csv("m.confusion.csv", index_col="true").loc["yes", "predicted yes"]
    assert "Always answering 'no' gives 91.50%" in report
    assert re.search(rf"yes +{found / 85:.2%} +\({found} of 85\)", report)
    assert "fit with --class-weight balanced" in report
    mean = frame["revenue"][predicted == "no"].mean()
    assert re.search(
        rf"0 +no +{np.sum(predicted == 'no')} +weights .*\n +mean +{mean:.6g} ", report
    )

    run("plot m shop.csv --out figures")
    assert pd.read_csv("figures/prototypes.csv")["mean_revenue"][0] == pytest.approx(mean)

    run("fit shop.csv --label bought --rule gmlvq --units 2 --class-weight balanced --out m")
    checked = run("predict m shop.csv --label bought").err
    assert int(re.search(r"\((\d+) of 85\)", checked)[1]) > max(30, 3 * found)
