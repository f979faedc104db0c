"""Metrics, maps and plots take a fitted estimator, and rows in the data's own units."""

import numpy as np
import pytest
from sklearn.datasets import load_wine

import jaxcomp as jc
from jaxcomp import maps, metrics, plots
from jaxcomp.estimators import LVQClassifier, SelfOrganizingMap

X, y = load_wine(return_X_y=True, as_frame=True)
OPTIONS = {"standardize": True, "steps": 2000, "random_state": 0}


@pytest.fixture(scope="module")
def som():
    return SelfOrganizingMap(4, 5, **OPTIONS).fit(X)


@pytest.fixture(scope="module")
def gmlvq():
    return LVQClassifier(3, rule="gmlvq", **OPTIONS).fit(X, y)


@pytest.fixture
def ax():
    return plots.figure()[1]


@pytest.mark.parametrize(
    ("function", "more"),
    [
        *((f, ()) for f in (metrics.winners, metrics.errors, metrics.distances, maps.hits)),
        *((f, ()) for f in (metrics.quantization_error, metrics.topographic_error)),
        (metrics.kohonen_cost, (2.0,)),
        (maps.class_hits, (y,)),
        (maps.label_units, (y,)),
        (maps.cluster_rows, (3,)),
    ],
)
def test_a_map_answers_as_its_run_does_on_rescaled_rows(som, function, more):
    expected = function(som.run_, som.rescale(X), *more)
    np.testing.assert_array_equal(function(som, X, *more), expected)
    np.testing.assert_array_equal(function(som, X.to_numpy(), *more), expected)


def test_a_classifier_answers_as_its_run_does(gmlvq):
    run, rows = gmlvq.run_, gmlvq.rescale(X)
    np.testing.assert_array_equal(metrics.class_scores(gmlvq, X), gmlvq.predict_proba(X))
    np.testing.assert_array_equal(metrics.projection(gmlvq, X), metrics.projection(run, rows))
    np.testing.assert_array_equal(metrics.relevance_matrix(gmlvq), metrics.relevance_matrix(run))


def test_points_are_in_the_datas_own_units(som):
    np.testing.assert_array_equal(metrics.quantize(som, X), som.prototypes_[som.predict(X)])
    np.testing.assert_array_equal(maps.component_planes(som)[:, 1, 2], som.prototypes_[7])
    filled = metrics.fill_gaps(som, X.assign(proline=np.nan))
    np.testing.assert_array_equal(filled[:, :-1], X.iloc[:, :-1])
    assert np.abs(filled[:, -1] - X["proline"]).mean() < X["proline"].std() / 2


def test_wrong_columns_and_an_unfitted_estimator_are_refused(som):
    with pytest.raises(ValueError, match="same order"):
        maps.hits(som, X.iloc[:, ::-1])
    with pytest.raises(ValueError, match="column 'acid'"):
        maps.hits(som, X.rename(columns={"ash": "acid"}))
    with pytest.raises(ValueError, match="1 features, but the model has 13"):
        maps.hits(som, np.ones((5, 1)))
    with pytest.raises(ValueError, match="not fitted"):
        maps.u_matrix(SelfOrganizingMap())


def test_a_maps_figures(som, ax):
    drawn = plots.hits(som, X, ax=ax).collections[0].get_array()
    assert drawn.filled(0).tolist() == np.bincount(som.labels_, minlength=20).tolist()
    (panel,) = plots.component_planes(som, features=[12], ax=plots.figure()[1])
    assert panel.get_title() == "proline"
    np.testing.assert_array_equal(panel.collections[0].get_array(), som.prototypes_[:, 12])
    image = plots.prototype_images(som, (1, 13), ax=plots.figure()[1]).images[0]
    assert image.get_clim()[1] == pytest.approx(som.prototypes_.max())


def test_a_classifiers_figures(gmlvq, ax):
    top = plots.relevances(gmlvq, ax=ax).get_yticklabels()[0].get_text()
    assert top == X.columns[metrics.relevances(gmlvq).argmax()]
    diamonds = plots.projection(gmlvq, X, y, ax=plots.figure()[1]).collections[-1].get_offsets()
    np.testing.assert_allclose(diamonds, metrics.projection(gmlvq.run_, gmlvq.run_.state.weights))


def test_regions_have_the_datas_names_and_units(ax):
    two = X[["alcohol", "proline"]]
    model = LVQClassifier(3, **OPTIONS).fit(two, y)
    plots.decision_regions(model, two, y, ax=ax)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("alcohol", "proline")
    np.testing.assert_array_equal(ax.collections[0].get_offsets(), two)
    np.testing.assert_array_equal(ax.collections[1].get_offsets(), model.prototypes_)


def test_a_bare_run_lends_its_columns_names_to_figures(ax):
    run = jc.train(jc.WTA(), X, units=2, steps=10, trajectory=True)
    plots.prototype_paths(run, features=(2, 0), ax=ax)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("ash", "alcohol")


@pytest.mark.parametrize("standardize", [True, False])
def test_an_estimators_run_refuses_raw_rows(standardize):
    model = SelfOrganizingMap(4, 5, **OPTIONS | {"standardize": standardize}).fit(X[::2])
    for rows in X, X[1::2], X[::9].to_numpy():
        with pytest.raises(ValueError, match="use the estimator itself"):
            maps.hits(model.run_, rows)


@pytest.mark.parametrize(("offset", "scale"), [(0, 1), (0, 1000), (0, 0.001), (3, 1), (500, 100)])
def test_an_estimators_run_takes_rescaled_rows_even_if_they_are_outliers(offset, scale):
    noise = np.random.default_rng(0).normal(size=(200, 2))
    model = SelfOrganizingMap(4, 5, **OPTIONS).fit(offset + scale * noise)
    for new in noise, noise[:1] + 6, noise + 8, 30 * noise, noise[noise[:, 0] > 1]:
        rows = offset + scale * new
        assert (metrics.winners(model.run_, model.rescale(rows)) == model.predict(rows)).all()
