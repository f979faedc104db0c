import collections
import dataclasses
import errno
import io
import json
import os
import pickle
import signal
import stat
import subprocess
import sys
import zipfile
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jaxcomp as jc
from jaxcomp.core.atomic import replacing
from jaxcomp.estimators import HebbianPCA, LVQClassifier, SelfOrganizingMap, VectorQuantizer
from jaxcomp.io.models.archive import ModelFileError

FIXTURES = Path(__file__).parents[1] / "fixtures"
SPECIES = np.array(["sétosa", "=1+1", "$x_$"], object)

Tally = collections.namedtuple("Tally", "wins")


class Counting(jc.GainRule):
    """MacQueen's rule: a rule of the user's own, with a memory of its own type."""

    power: jc.Schedule = 1.0

    def initial_memory(self, weights):
        return Tally(jnp.ones(len(weights), weights.dtype))

    def gains(self, distances, label, state):
        winner = jc.nearest(distances)
        wins = state.memory.wins + (jnp.arange(len(distances)) == winner)
        return jc.Gains(wins[winner] ** -self.power, units=winner, memory=Tally(wins))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model"


@pytest.fixture(scope="module")
def run(iris):
    return jc.train(jc.OLVQ1(0.3), iris[0], SPECIES[iris[1]], steps=1500)


@pytest.fixture(scope="module")
def saved(run, tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "model"
    jc.save(path, run)
    return path.read_bytes()


def reloaded(path, model):
    jc.save(path, model)
    return jc.load(path)


def assert_same_state(ours, expected):
    assert jax.tree.structure(ours) == jax.tree.structure(expected)
    for one, other in zip(jax.tree.leaves(ours), jax.tree.leaves(expected), strict=True):
        np.testing.assert_array_equal(one, other, strict=True)


def rewrite(path, member, change):
    """Change one member of a model file, and keep its checksums right."""
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, change(content) if name == member else content)


def edit_header(path, old, new):
    rewrite(path, "jaxcomp.json", lambda text: text.replace(old.encode(), new.encode()))


# Round trips


@pytest.mark.parametrize(
    "rule",
    [
        jc.OLVQ1(),
        jc.LVQ1(learning_rate=np.linspace(0.05, 0, 1500)),
        jc.LVQ3(learning_rate=optax.warmup_cosine_decay_schedule(0.0, 0.05, 100, 1500)),
        jc.GMLVQ(rank=2),
        jc.SOM(jc.Grid.hexagonal(2, 3, toroidal=True), radius=optax.linear_schedule(2, 0.5, 900)),
        jc.Sanger(),
        Counting(power=0.9),
    ],
    ids=lambda rule: type(rule).__name__,
)
def test_stop_save_load_resume_equals_the_unbroken_run(rule, iris, path):
    X, y = iris[0], SPECIES[iris[1]]
    unbroken = jc.train(rule, X, y, steps=1500, seed=3)
    resumed = reloaded(path, jc.train(rule, X, y, steps=1500, seed=3, stop=750)).resume(X, y)
    assert_same_state(resumed.state, unbroken.state)
    assert resumed.history.equals(unbroken.history)
    assert (resumed.predict(X) == unbroken.predict(X)).all()


def test_a_long_optax_schedule_in_float64(iris, path, float64):
    rule = jc.WTA(optax.exponential_decay(0.3, 10_000, 0.5))
    loaded = reloaded(path, jc.train(rule, iris[0], steps=70_000, stop=40_000))
    assert_same_state(loaded.resume(iris[0]).state, jc.train(rule, iris[0], steps=70_000).state)


def test_a_float32_run_resumes_in_float64(iris, path):
    jc.save(path, jc.train(jc.OLVQ1(), *iris, steps=1500, stop=750))
    unbroken = jc.train(jc.OLVQ1(), *iris, steps=1500)
    with jax.enable_x64(True):
        resumed = jc.load(path).resume(*iris)
    assert resumed.state.weights.dtype == np.float64
    np.testing.assert_allclose(resumed.state.weights, unbroken.state.weights, atol=1e-4)


def test_float64_weights_survive_a_float32_process(iris, path):
    with jax.enable_x64(True):
        run = jc.train(jc.WTA(), iris[0], steps=100)
        expected = run.predict(iris[0])
        jc.save(path, run)
    loaded = reloaded(path, jc.load(path))
    assert_same_state(loaded.state, run.state)
    assert (loaded.predict(iris[0]) == expected).all()


@pytest.mark.parametrize(
    "classes",
    [
        np.array(["b", "a", ""]),
        np.array(["b", "a", "c"], np.dtypes.StringDType()),
        np.array([b"b", b"a", b"c"]),
        np.array([2**40, 2**41, -1]),
        np.array([2**70, 1, 2], object),
        np.array([0.1, 0.2, 0.3]),
        np.array([True, False, True]),
        np.array(["2020-01-01", "2021-01-01", "2022-01-01"], "datetime64[D]"),
    ],
    ids=lambda classes: str(classes.dtype),
)
def test_labels_keep_their_type(classes, run, iris, path):
    labels = np.repeat(classes, 4)
    states = {name: vars(run)[name].with_labels(labels) for name in ("state", "start")}
    run = dataclasses.replace(run, labels=labels, **states)
    np.testing.assert_array_equal(
        reloaded(path, run).predict(iris[0]), run.predict(iris[0]), strict=True
    )


@pytest.mark.parametrize(
    "model",
    [
        LVQClassifier(dict.fromkeys(SPECIES, np.int64(4)), standardize=True),
        LVQClassifier(rule=jc.LVQ1(learning_rate=optax.linear_schedule(0.1, 0.0, 20_000))),
        VectorQuantizer(random_state=np.random.RandomState(0)),
        SelfOrganizingMap(2, 3, toroidal=True, n_clusters=2),
        HebbianPCA().set_output(transform="pandas"),
    ],
    ids=lambda model: type(model).__name__,
)
def test_an_estimator_predicts_and_learns_on_as_before(model, iris, path):
    X, y = pd.DataFrame(iris[0], columns=list("abcé")), SPECIES[iris[1]]
    loaded = reloaded(path, model.fit(X, y))
    assert type(loaded) is type(model)
    assert vars(loaded).keys() == vars(model).keys()
    assert type(loaded.transform(X)) is type(model.transform(X))
    np.testing.assert_array_equal(loaded.transform(X), model.transform(X))
    np.testing.assert_array_equal(
        pickle.loads(pickle.dumps(loaded)).transform(X), model.transform(X)
    )
    assert_same_state(loaded.partial_fit(X, y).run_.state, model.partial_fit(X, y).run_.state)
    if model.random_state is not None:
        assert_same_state(loaded.fit(X, y).run_.state, model.fit(X, y).run_.state)


def test_a_new_process_loads_the_model_and_repeats_the_fit(iris, path):
    X, y = iris[0], SPECIES[iris[1]]
    model = LVQClassifier(standardize=True, random_state=5).fit(X, y)
    jc.save(path, model)
    script = """
import json, sys, numpy as np, jaxcomp as jc
np.random.seed(1)
model, (X, y) = jc.load(sys.argv[1]), json.load(sys.stdin)
found = [model.prototypes_, model.prototype_labels_, model.run_.state.step, model.predict(X)]
print(json.dumps([one.tolist() for one in [*found, model.fit(X, y).prototypes_]]))
"""
    rows = json.dumps([X.tolist(), y.tolist()])
    output = subprocess.check_output([sys.executable, "-c", script, path], input=rows, text=True)
    found = [model.prototypes_, model.prototype_labels_, model.run_.state.step, model.predict(X)]
    assert json.loads(output) == [one.tolist() for one in [*found, model.prototypes_]]


def test_a_loaded_codebook_starts_a_new_run(run, iris, path):
    X, y, start = iris[0], SPECIES[iris[1]], reloaded(path, run).state
    assert (jc.train(jc.OLVQ1(), X, y, start=start).start.weights == run.state.weights).all()
    with pytest.raises(ValueError, match="4 features, but X has 3"):
        jc.train(jc.OLVQ1(), X[:, :3], y, start=start)


def test_the_path_is_exact_and_the_bytes_repeat(run, saved, tmp_path):
    jc.save(str(tmp_path / "modèle v1.2"), run)
    assert [file.name for file in tmp_path.iterdir()] == ["modèle v1.2"]
    assert (tmp_path / "modèle v1.2").read_bytes() == saved


def test_version_1_files_still_load(iris):
    X, y = iris[0], np.array(["setosa", "versicolor", "virginica"])[iris[1]]
    expected = json.loads((FIXTURES / "version1.json").read_text())
    run = jc.load(FIXTURES / "version1_run.jaxcomp")
    assert run.state.weights.tolist() == expected["weights"]
    assert (run.state.step, run.state.horizon, type(run.rule)) == (500, 1000, jc.OLVQ1)
    np.testing.assert_allclose(run.resume(X, y).state.weights, expected["resumed"], atol=1e-4)

    model = jc.load(FIXTURES / "version1_estimator.jaxcomp")
    frame = pd.DataFrame(X, columns=list("abcd"))
    np.testing.assert_allclose(model.prototypes_, expected["prototypes"], rtol=1e-12)
    assert model.predict(frame[::10]).tolist() == expected["predictions"]
    assert model.partial_fit(frame, y).run_.state.step == 1150
    assert model.fit(frame, y).run_.state.step == 1000


# What is refused


def test_only_runs_and_fitted_estimators_are_saved(run, path):
    with pytest.raises(ValueError, match="not fitted"):
        jc.save(path, LVQClassifier())
    with pytest.raises(TypeError, match="not a State"):
        jc.save(path, run.state)
    with pytest.raises(TypeError, match=r"cannot hold \{1\}"):
        jc.save(path, dataclasses.replace(run, seed={1}))
    assert not list(path.parent.iterdir())


def test_foreign_files(path):
    arrays = io.BytesIO()
    np.savez(arrays, weights=np.zeros((3, 2)))
    for content in b"a,b\n1,2\n", pickle.dumps([1]), arrays.getvalue():
        path.write_bytes(content)
        with pytest.raises(ModelFileError, match="is not a jaxcomp model file"):
            jc.load(path)
    path.write_bytes(b"")
    with pytest.raises(ModelFileError, match="is empty"):
        jc.load(path)


def test_truncated_files(saved, path):
    for length in [*range(42, len(saved), 97), len(saved) - 1]:
        path.write_bytes(saved[:length])
        with pytest.raises(ModelFileError, match="truncated or damaged"):
            jc.load(path)


@given(place=st.floats(0, 1, exclude_max=True), bit=st.integers(0, 7))
def test_a_flipped_bit_never_changes_the_model(saved, tmp_path_factory, place, bit):
    path, content = tmp_path_factory.mktemp("flipped") / "model", bytearray(saved)
    content[int(place * len(content))] ^= 1 << bit
    path.write_bytes(content)
    try:
        loaded = jc.load(path)
    except ModelFileError:
        return
    jc.save(path, loaded)
    assert path.read_bytes() == saved


def test_a_damaged_weight_is_noticed(run, saved, path):
    weights = np.asarray(run.state.weights)
    path.write_bytes(saved.replace(weights.tobytes(), (weights + 1).tobytes()))
    with pytest.raises(ModelFileError, match="fails its checksum"):
        jc.load(path)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version": 2', '"version": 3', "format version 3.*upgrade"),
        ('"OLVQ1"', '"LVQ9"', "has no LVQ9; upgrade"),
        ('"OLVQ1"', '"LVQ1"', "not of the shape that LVQ1 keeps"),
        ('"learning_rate": 0.3', '"learning_rate": -1', "between 0 and 1"),
        ('"run"', '"walk"', "unknown entry"),
        ('"seed"', '"sown"', "cannot be loaded"),
    ],
)
def test_newer_and_malformed_files(old, new, message, saved, path):
    path.write_bytes(saved)
    edit_header(path, old, new)
    with pytest.raises(ModelFileError, match=message):
        jc.load(path)


def test_an_undefined_rule_is_named_and_never_imported(iris, path, monkeypatch):
    (path.parent / "my_rules.py").write_text("class Mine: ...")
    monkeypatch.syspath_prepend(path.parent)
    jc.save(path, jc.train(Counting(), iris[0], steps=10))
    edit_header(path, __name__, "my_rules")
    assert type(jc.load(path).rule) is Counting
    edit_header(path, "Counting", "Mine")
    with pytest.raises(ModelFileError, match="class Mine of module my_rules; define or import"):
        jc.load(path)
    assert "my_rules" not in sys.modules


def test_a_pickled_array_is_refused(saved, path):
    pickled = io.BytesIO()
    np.save(pickled, np.array([{}], object))
    path.write_bytes(saved)
    rewrite(path, "0.npy", lambda _: pickled.getvalue())
    with pytest.raises(ModelFileError, match="allow_pickle"):
        jc.load(path)


# Atomic writes


def test_a_killed_save_loses_nothing(saved, path):
    path.write_bytes(saved)
    script = """
import sys, numpy as np, jaxcomp as jc
run, save = jc.load(sys.argv[1]), np.save
def save_and_wait(file, array, **options):
    save(file, np.zeros(100_000), **options)
    print("writing", flush=True)
    sys.stdin.read()
np.save = save_and_wait
jc.save(sys.argv[1], run)
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script, path], text=True, **pipes) as child:
        assert child.stdout.readline() == "writing\n"
        child.kill()
        assert child.wait() == -signal.SIGKILL
    (partial,) = path.parent.glob(".partial-*")
    assert partial.stat().st_size > 0
    assert path.read_bytes() == saved
    assert reloaded(path, jc.load(path)).state.step == 1500


def test_a_full_disk_loses_nothing(run, saved, path, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    path.write_bytes(saved)
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        jc.save(path, dataclasses.replace(run, seed=9))
    assert list(path.parent.iterdir()) == [path]
    assert path.read_bytes() == saved


def test_replacing_keeps_links_and_permissions(path):
    path.write_text("old")
    path.chmod(0o600)
    (link := path.with_name("link.txt")).symlink_to(path)
    with replacing(link) as temporary:
        assert temporary.suffix == ".txt"
        temporary.write_text("new")
        assert path.read_text() == "old"
    assert link.is_symlink()
    assert path.read_text() == "new"
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_a_path_that_cannot_be_a_file_is_named(run, tmp_path):
    with pytest.raises(FileNotFoundError, match=r"No such folder.*absent"):
        jc.save(tmp_path / "absent" / "model", run)
    with pytest.raises(OSError, match="Not a regular file"):
        jc.save(tmp_path, run)
