"""`fit`, `predict` and `plot`, and what every command shares."""

import io
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import jaxcomp as jc
from jaxcomp.cli import figures, inputs, main
from jaxcomp.cli.models import Model
from jaxcomp.rules import names

KINDS = ["=1+1", "$x_$", "Käfer"]


@pytest.fixture(autouse=True)
def plants(tmp_path, monkeypatch):
    """Three groups that only a tiny feature on a huge offset tells apart, beside a noisy one."""
    monkeypatch.chdir(tmp_path)
    noise, group = np.random.default_rng(0).normal(size=(2, 30)), np.arange(30) % 3
    frame = pd.DataFrame({"$a_$": 1e9 + group + 0.02 * noise[0], "=b": 1e3 * group + 40 * noise[1]})
    frame["kind"] = np.array(KINDS)[group]
    frame.to_csv("plants.csv", index=False)
    return frame


def table(printed):
    return pd.read_csv(io.StringIO(printed.out))


def python(code, **environment):
    clean = {name: value for name, value in os.environ.items() if "JAX_COMPILATION" not in name}
    return subprocess.run(
        [sys.executable, "-c", code],
        env=clean | {"XDG_CACHE_HOME": os.getcwd(), "HOME": os.getcwd()} | environment,
        capture_output=True,
        text=True,
        check=True,
    ).stdout


def test_a_classifier_predicts_new_rows_by_column_name(run, plants):
    printed = run("fit plants.csv --label KIND --units 3 --out m")
    assert "30 rows, 2 features, 3 classes" in printed.err
    assert "training rows: 100.00%" in printed.out
    saved = Path("m").read_bytes()
    Path("new.csv").write_text("id;=B;note;$a_$\n007;2000;x;1000000002\n008;0,5;y;1000000000\n")
    printed = run("predict m new.csv --keep id")
    assert printed.out == "id,prediction\n007,Käfer\n008,'=1+1\n"
    assert "left out 'note'" in printed.err
    assert Path("m").read_bytes() == saved

    printed = run("predict m plants.csv --label kind --details")
    assert "Accuracy: 100.00% (30 of 30)" in printed.err
    assert table(printed).filter(like="score_").sum(axis=1).to_numpy() == pytest.approx(1)

    Path("gap.csv").write_text("$a_$,=b\n,1000\n")
    assert "--missing ignore" in run("predict m gap.csv", status=1).err
    run("predict m gap.csv --missing ignore --out answers/gap.csv")
    assert Path("answers/gap.csv").read_text() == "prediction\n$x_$\n"

    run("plot m plants.csv --label kind --out figures")
    assert set(os.listdir("figures")) == {
        *("prototypes.csv", "curves.png", "prototypes.png", "regions.png", "confusion.png")
    }
    prototypes = pd.read_csv("figures/prototypes.csv").sort_values("$a_$")
    assert prototypes["$a_$"].to_numpy() - 1e9 == pytest.approx([0, 1, 2], abs=0.4)
    assert prototypes["label"].tolist() == ["'=1+1", "$x_$", "Käfer"]


def test_from_an_export_with_gaps_to_a_clustered_map(run, plants):
    plants.iloc[4, 0] = plants.iloc[8, 1] = np.nan
    export = "Survey;;\r\n;;\r\n" + plants.to_csv(sep=";", decimal=",", index=False)
    Path("survey.csv").write_bytes(export.encode("cp1252"))
    printed = run("fit survey.csv --drop kind --missing ignore --map 3x4 --clusters 3")
    assert "hexagonal map of 3 x 4" in printed.out

    answers = table(run("predict jaxcomp-output/survey.jaxcomp survey.csv --keep kind --details"))
    assert sorted(answers.value_counts(["kind", "prediction"])) == [10, 10, 10]
    assert answers["prediction"].nunique() == 3
    assert (answers["unit"] == 4 * answers["row"] + answers["column"]).all()

    run("plot jaxcomp-output/survey.jaxcomp survey.csv --label kind --format svg")
    drawn = {path.stem for path in Path("jaxcomp-output/survey-plots").glob("*.svg")}
    assert drawn == {
        "curves",
        "u_matrix",
        "planes",
        "clusters",
        "hits",
        "labels",
        "regions",
        "codes",
        "shares",
        "rows",
    }
    model = Model.load(Path("jaxcomp-output/survey.jaxcomp"), inputs.AS_IT_COMES)
    plane = dict(figures.every(model, None))["planes"].axes[0].collections[0].get_array()
    assert np.asarray(plane) - 1e9 == pytest.approx(np.ones(12), abs=1.1)


def test_fitting_again_keeps_the_earlier_model(run, plants):
    np.save("rows.npy", plants.iloc[:, :2])
    run("fit rows.npy --units 3 --out m.jaxcomp")
    first = Path("m.jaxcomp").read_bytes()
    assert "m.earlier-1.jaxcomp" in run("fit rows.npy --units 3 --seed 1 --out m.jaxcomp").err
    assert Path("m.earlier-1.jaxcomp").read_bytes() == first
    printed = run("predict m.jaxcomp plants.csv")
    assert "taken in order" in printed.err
    assert sorted(table(printed)["prediction"].value_counts()) == [10, 10, 10]


def test_a_row_of_a_ranking_can_be_fitted(run):
    run("fit plants.csv --label kind --rule LVQ2.1 --shape cosine --rate 0.02 --window 0.1 --out m")
    expected = jc.LVQ21(learning_rate=jc.cosine(0.02), window=0.1)
    assert jc.load("m").run_.rule.describe() == expected.describe()


def test_a_saved_run_serves_as_a_model(run):
    X = np.array([[2.0, 0], [-2, 0], [0, 1], [0, -1]])
    jc.save("m", jc.train(jc.Oja(), X))
    np.save("rows.npy", X)
    outputs = table(run("predict m rows.npy"))["prediction"]
    assert np.abs(outputs).tolist() == pytest.approx([2, 2, 0, 0], abs=0.02)
    run("plot m rows.npy --out figures")
    assert "weights.png" in os.listdir("figures")


def test_pixels_are_drawn_as_images_in_their_own_units(run):
    Path("dots.csv").write_text("pixel1,pixel2,pixel3,pixel4\n" + "0,0,9,9\n9,9,0,0\n" * 2)
    run("fit dots.csv --units 2 --out m")
    drawn = dict(figures.every(Model.load(Path("m"), inputs.AS_IT_COMES), None))
    assert drawn["images"].axes[0].images[0].get_clim() == pytest.approx((0, 9), abs=1e-4)


def test_a_diverged_model_is_not_saved(run):
    Path("same.csv").write_text("a,b\n" + "0.1,x\n0.1,y\n0.1,z\n0.2,x\n0.2,y\n0.2,z\n" * 3)
    line = "fit same.csv --label b --units 3 --rule lvq1 --shape constant --rate 0.5 --out m"
    assert "diverged" in run(line, status=1).err
    assert not Path("m").exists()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fot", "fit"),
        ("fit plants.csv --lable kind", "--label"),
        ("fit irsi", "irsi: No such file; the built-in data sets are 'iris'"),
        ("fit .", "directory"),
        ("fit plants.csv", "use --drop kind"),
        ("fit plants.csv --rule lvq1", "--label kind"),
        ("fit iris --rule lvq4", "--rule must be one of"),
        ("fit iris --rule lvq1 --clusters 2", "is for a classifier, and --clusters is not"),
        ("fit iris --units 4 --map 3x3", "--units is for a classifier or codebook, and --map"),
        ("fit iris --rule lvq1 --window 0.2", "lvq1 has no window"),
        ("fit iris --map 3by4", "ROWSxCOLUMNS"),
        ("fit iris --map 1000000x1000000", "GB"),
        ("fit iris --steps 0", "--steps"),
        ("fit iris --out .", "--out must name a file"),
        ("fit plants.csv --label kind --out plants.csv --overwrite", "is an input"),
        ("predict absent iris", "absent: No such file"),
        ("predict plants.csv plants.csv", "plants.csv"),
        ("plot absent --label kind", "need DATA"),
    ],
)
def test_a_mistake_is_one_line(capsys, line, message):
    assert main(line.split()) in (1, 2)
    printed = capsys.readouterr()
    *_, last = printed.err.splitlines()
    assert last.startswith("error: ")
    assert message in last
    assert not printed.out


def test_an_interrupt_is_quiet(run, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr(inputs, "read", interrupt)
    assert run("fit iris", status=130) == ("", "")


def test_a_closed_pipe_is_quiet():
    jc.save("m", jc.train(jc.Oja(), np.eye(4)[[0, 0, 1]], steps=10))
    command = [sys.executable, "-m", "jaxcomp", "predict", "m", "iris"]
    reader, writer = os.pipe()
    os.close(reader)
    environment = os.environ | {"JAX_COMPILATION_CACHE_DIR": "cache"}
    ended = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, env=environment)
    os.close(writer)
    assert ended.returncode == 141
    assert all(line.startswith((b"Read", b"note")) for line in ended.stderr.splitlines())


def test_help_shows_examples_and_loads_nothing_slow():
    commands = ["fit", "predict", "plot", "sweep", "oja"]
    printed = python(
        "import sys\n"
        "from jaxcomp.cli import main, inputs\n"
        f"for command in ['', *{commands}]: main([*command.split(), '--help']); print('\\f')\n"
        "assert not {'jax', 'numpy'} & set(sys.modules)\n"
        "import numpy; numpy.save('rows', numpy.eye(3))\n"
        "inputs.read('rows.npy', inputs.AS_IT_COMES)\n"
        "assert not {'jax', 'sklearn', 'pandas'} & set(sys.modules)\n"
    )
    for command, page in zip(["sweep", *commands], printed.split("\f"), strict=False):
        assert any(line.strip().startswith(f"jaxcomp {command}") for line in page.splitlines())


def test_help_lists_every_rule_that_a_command_takes(run):
    fit, sweep = (set(re.findall(r"\w+", run(f"{name} --help").out)) for name in ("fit", "sweep"))
    assert fit & sweep >= {*names.CLASSIFIERS, *names.CODEBOOKS, *names.MAPS, *names.COMPONENTS}


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX modes")
def test_the_compilation_cache_is_private_and_defers_to_the_user():
    code = (
        "import os; from jaxcomp.cli import cache; cache.enable();"
        "print(os.environ.get('JAX_COMPILATION_CACHE_DIR'), end='')"
    )
    folder = Path(python(code))
    assert folder.is_relative_to(Path.cwd())
    assert folder.stat().st_mode & 0o777 == 0o700
    assert python(code, JAX_COMPILATION_CACHE_DIR="mine") == "mine"
    folder.chmod(0o777)
    assert python(code) == "None"


def test_oja_does_not_suggest_an_option_that_it_refuses(run):
    Path("gap.csv").write_text("a,b\n1,2\n3,\n")
    message = run("oja gap.csv", status=1).err
    assert "line 3 has no value in 'b' (1 gap in all). Oja's rule cannot" in message
    assert "--missing" not in message
    assert "--drop kind" in run("oja plants.csv", status=1).err
