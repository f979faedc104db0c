"""What the commands say of a model is right, and shows its weaknesses."""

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
