"""`partial_fit` on streams that come a row at a time, or that move."""

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError

import jaxcomp as jc
from jaxcomp.estimators import HebbianPCA, LVQClassifier, SelfOrganizingMap, VectorQuantizer

NOISE = np.random.default_rng(0).normal(size=(20_000, 2))
TIME = np.arange(len(NOISE))[:, None]


@pytest.mark.parametrize(
    ("kind", "units"),
    [(LVQClassifier, 8), (VectorQuantizer, 8), (SelfOrganizingMap, 36), (HebbianPCA, 2)],
)
def test_single_rows_are_gathered_for_the_start(kind, units):
    X, y = pd.DataFrame(NOISE[:40] * [100, 1], columns=["a", "b"]), np.arange(40) % 2
    model = kind(standardize=True, random_state=0)
    for row in range(40):
        model.partial_fit(X[row : row + 1], y[row : row + 1])
        if row == 28:
            with pytest.raises(NotFittedError, match=r"has had 29 row.* needs 30 rows"):
                model.transform(X)
    assert model.transform(X).shape == (40, units)
    assert model.run_.state.step == model.n_samples_seen_ == 40
    assert model.feature_names_in_.tolist() == ["a", "b"]
    np.testing.assert_allclose(model.scale_, X[:30].std(ddof=0))

    at_once = kind(standardize=True, random_state=0).partial_fit(X[:30], y[:30])
    np.testing.assert_array_equal(model.run_.start.weights, at_once.run_.start.weights)


def test_a_large_codebook_waits_for_a_row_a_unit():
    model = VectorQuantizer(50).partial_fit(NOISE[:40])
    with pytest.raises(NotFittedError, match="needs 50 rows"):
        model.predict(NOISE)
    assert len(np.unique(model.partial_fit(NOISE[40:80]).prototypes_, axis=0)) == 50


def test_the_start_waits_for_every_class(iris):
    X, y = iris
    model = LVQClassifier(random_state=0).partial_fit(X[:60], y[:60], classes=[0, 1, 2])
    with pytest.raises(NotFittedError, match=r"needs 4 row.* of class 2"):
        model.predict(X)
    model.partial_fit(X[60:], y[60:])
    at_once = LVQClassifier(random_state=0).partial_fit(X, y)
    assert model.prototype_labels_.tolist() == [0] * 4 + [1] * 4 + [2] * 4
    assert (model.prototypes_ == at_once.prototypes_).all()


def test_gathering_refuses_what_it_could_never_start_from():
    with pytest.raises(ValueError, match=r"10,000 row.* of class 2 to start; shuffle"):
        LVQClassifier().partial_fit(NOISE[:10_000], np.arange(10_000) % 2, classes=[0, 1, 2])
    with pytest.raises(ValueError, match=r"label 7, but the classes are \[0, 1\]"):
        LVQClassifier().partial_fit(NOISE[:1], [7], classes=[0, 1])
    model = VectorQuantizer().partial_fit(NOISE[:5])
    with pytest.raises(ValueError, match="NaN at row 0, column 1"):
        model.partial_fit([[0, np.nan]])
    assert model.partial_fit(NOISE[5:30]).n_samples_seen_ == 30


def test_fit_forgets_the_gathered_rows():
    model = VectorQuantizer(2).partial_fit(NOISE[:5]).fit([[0.0], [1.0]])
    assert sorted(model.predict([[0.0], [1.0]])) == [0, 1]


@pytest.mark.parametrize("fitted", [False, True])
@pytest.mark.parametrize("shift", [20 * (TIME > 15_000), TIME / 1000], ids=["jump", "drift"])
def test_a_codebook_follows_a_stream_that_moves(shift, fitted):
    X, model = NOISE + shift, VectorQuantizer(random_state=0)
    if fitted:
        model.fit(X[:500])
    for batch in np.split(X, 40):
        model.partial_fit(batch)
    assert len(set(model.labels_)) == 8
    afresh = VectorQuantizer(random_state=0).fit(batch)
    assert model.score(batch) > 1.15 * afresh.score(batch)


def test_a_move_within_one_batch_is_followed(tmp_path):
    X = NOISE + 20 * (TIME > 15_000)
    model = VectorQuantizer(random_state=0).fit(X[:500]).partial_fit(X)
    assert len(set(model.predict(X[-500:]))) == 8
    jc.save(tmp_path / "model", model)
    loaded = jc.load(tmp_path / "model").partial_fit(NOISE[:2000])
    assert (loaded.prototypes_ == model.partial_fit(NOISE[:2000]).prototypes_).all()


def test_on_a_steady_stream_even_a_rare_group_keeps_its_unit():
    X = NOISE + 100 * (TIME % 1000 == 0)
    ours, plain = (VectorQuantizer(rule=rule, random_state=0) for rule in (None, jc.WTA()))
    for model in ours, plain:
        model.fit(X[:5000])
        for batch in np.split(X, 40):
            model.partial_fit(batch)
    assert (ours.prototypes_ == plain.prototypes_).all()
    assert (ours.prototypes_.min(axis=1) > 90).any()


@pytest.mark.parametrize("batch", [37, 1000, 30_000])
def test_one_pass_tells_close_components_apart(batch):
    variances = np.concatenate([[20, 8, 2, 1.9], np.geomspace(1.2, 0.1, 46)])
    X = 3 + np.random.default_rng(0).normal(size=(30_000, 50)) * variances**0.5
    model = HebbianPCA(4, random_state=0)
    for begin in range(0, len(X), batch):
        model.partial_fit(X[begin : begin + batch])
    exact = np.linalg.eigh(np.cov(X.T))[1].T[::-1][:4]
    assert np.abs(np.sum(model.components_ * exact, axis=1)).min() > 0.97
    np.testing.assert_allclose(
        model.transform(X), (X - model.mean_) @ model.components_.T, atol=1e-4
    )


def test_a_stream_of_components_carries_on_from_a_file_and_ends_at_a_fit(tmp_path):
    X = NOISE * [2, 1]
    model = HebbianPCA(random_state=0).partial_fit(X[:5000])
    jc.save(tmp_path / "model", model)
    loaded = jc.load(tmp_path / "model").partial_fit(X[6000:7000])
    np.testing.assert_array_equal(loaded.components_, model.partial_fit(X[6000:7000]).components_)
    plain = HebbianPCA(rule=jc.Sanger(), random_state=0)
    carried_on = [one.fit(X[:500]).partial_fit(X[500:600]).components_ for one in (model, plain)]
    np.testing.assert_array_equal(*carried_on)
