"""GLVQ, GMLVQ and RSLVQ against the gradients of their costs, and their defaults on data."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from handmade import run_of
from sklearn.datasets import load_digits

import jaxcomp as jc
from jaxcomp import metrics
from jaxcomp.engines import choice

RNG = np.random.default_rng(0)
W, X, LABELS = RNG.normal(size=(6, 4)), RNG.normal(size=(12, 4)), np.arange(6) % 3
Y = np.arange(12) % 3
GAPPY = np.where(np.arange(4) == np.arange(12)[:, None] % 4, np.nan, X)
RULES = [jc.GLVQ, jc.RSLVQ, jc.GMLVQ]


def each_update(rule, state, X):
    return jax.jit(jax.vmap(lambda x, label: rule.update(state, x, label)))(X, Y)


def each_gradient(cost, parameters, X):
    return jax.jit(jax.vmap(jax.grad(cost), (None, 0, 0)))(parameters, X, Y)


def offsets(x, w):
    return jnp.where(jnp.isnan(x), 0, jnp.nan_to_num(x) - w)


def glvq_cost(d, label, steepness):
    right, wrong = (
        jnp.where(side, d, jnp.inf).min() for side in (label == LABELS, label != LABELS)
    )
    mu = (right - wrong) / (right + wrong)
    return 4 / steepness * jax.nn.sigmoid(steepness * mu) if steepness else mu


@pytest.mark.parametrize("steepness", [0, 2])
def test_glvq_descends_its_cost(float64, steepness):
    rule = jc.GLVQ(learning_rate=0.3, steepness=steepness)
    gradient = each_gradient(lambda w, x, y: glvq_cost(((x - w) ** 2).sum(1), y, steepness), W, X)
    after = each_update(rule, rule.init(W, LABELS), X)
    np.testing.assert_allclose(after.weights, W - 0.3 * gradient, rtol=0, atol=1e-10)


def test_rslvq_climbs_the_log_probability_of_the_right_class(float64):
    def log_probability(w, x, label):
        return jnp.log(jax.nn.softmax(-((x - w) ** 2).sum(1) / (2 * 0.7)) @ (label == LABELS))

    rule = jc.RSLVQ(learning_rate=0.3, variance=0.7)
    after = each_update(rule, rule.init(W, LABELS), X)
    expected = W + 0.3 * each_gradient(log_probability, W, X)
    np.testing.assert_allclose(after.weights, expected, rtol=0, atol=1e-10)


def test_rslvq_with_no_variance_learns_from_mistakes_alone():
    soft, hard = jc.RSLVQ(relative_rate=0.1, variance=0), jc.LFM(learning_rate=0.1)
    moved = [each_update(rule, rule.init(W, LABELS), X).weights for rule in (soft, hard)]
    np.testing.assert_allclose(*moved, atol=1e-6)


@pytest.mark.parametrize(
    ("options", "rows"),
    [({}, X), ({"rank": 2}, X), ({"diagonal": True}, X), ({"missing": "ignore"}, GAPPY)],
    ids=["full", "low-rank", "diagonal", "gaps"],
)
def test_gmlvq_descends_its_cost_in_prototypes_and_metric(float64, options, rows):
    def cost(parameters, x, label):
        w, omega = parameters
        matrix = jnp.diag(omega) if omega.ndim == 1 else omega
        return glvq_cost(((offsets(x, w) @ matrix.T) ** 2).sum(1), label, 2)

    rule = jc.GMLVQ(learning_rate=0.3, metric_rate=0.05, steepness=2, **options)
    state = rule.init(W, LABELS)
    omega = np.random.default_rng(1).normal(size=state.memory.omega.shape)
    after = each_update(rule, state.replace(memory=state.memory._replace(omega=omega)), rows)

    by_weights, by_omega = each_gradient(cost, (W, omega), rows)
    expected = W - 0.3 * by_weights
    expected = np.where(np.isnan(rows)[:, None], W, expected)
    np.testing.assert_allclose(after.weights, expected, rtol=0, atol=1e-10)
    expected = [one / np.linalg.norm(one) for one in np.asarray(omega - 0.05 * by_omega)]
    np.testing.assert_allclose(after.memory.omega, expected, rtol=0, atol=1e-10)


@pytest.mark.parametrize("kind", RULES)
def test_rows_on_prototypes_and_unknown_labels_move_nothing(kind):
    rule = kind()
    update = jax.jit(rule.update)
    for weights, label in ([[1], [5]], 0), ([[1], [1]], 0), ([[0], [5]], 7):
        state = update(rule.init(weights, [0, 1]), np.ones(1), label)
        assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(state))
        np.testing.assert_allclose(state.weights, weights, atol=0.01)


@pytest.mark.parametrize("kind", RULES)
def test_default_rates_ignore_the_datas_scale(iris, kind):
    X, y = iris
    usual = jc.train(kind(), X, y, steps=1000)
    assert (usual.predict(X) == y).mean() > 0.96
    for size in 2.0**-30, 2.0**30:
        scaled = jc.train(kind(), size * X, y, steps=1000)
        np.testing.assert_allclose(scaled.state.weights / size, usual.state.weights, atol=1e-4)


@pytest.mark.parametrize("kind", RULES)
def test_an_outlier_and_a_class_of_one_do_no_harm(iris, kind):
    X, y = iris[0].copy(), iris[1].copy()
    X[7], y[7] = 1e4, 3
    run = jc.train(kind(), X, y, steps=1000, units=12)
    assert (run.predict(X) == y).mean() > 0.95


@pytest.mark.parametrize("kind", RULES)
def test_cosine_and_gaps_classify_rows_of_any_length(iris, kind):
    X, y = iris[0].copy(), iris[1]
    X[::5, 0] = np.nan
    run = jc.train(kind(distance="cosine", missing="ignore"), X, y, steps=1000)
    assert (run.predict(X) == y).mean() > 0.93
    np.testing.assert_array_equal(
        run.predict(X * 2.0 ** (np.arange(150) % 9)[:, None]), run.predict(X)
    )


@pytest.mark.parametrize("kind", [jc.GLVQ, jc.RSLVQ])
def test_gain_rules_get_the_fast_engines(kind):
    assert {"wide", "columns", "blocked"} <= set(choice.able(kind(), kind().init(W, LABELS)))


def test_a_run_that_starts_from_another_keeps_its_metric(iris):
    first = jc.train(jc.GMLVQ(), *iris, steps=1000)
    second = jc.train(jc.GMLVQ(), *iris, steps=1000, start=first.state)
    np.testing.assert_array_equal(second.start.memory.omega, first.state.memory.omega)
    assert not np.allclose(second.start.memory.omega, first.start.memory.omega, atol=0.01)


def test_untuned_gmlvq_with_a_prototype_a_digit_reaches_95_percent():
    digits = load_digits(return_X_y=True)
    results = jc.sweep(jc.GMLVQ(), *digits, units=10, folds=5, checkpoints=1)
    assert results["accuracy"].mean() >= 0.95


@pytest.mark.parametrize("options", [{}, {"rank": 1}, {"diagonal": True}], ids=str)
def test_relevances_find_the_one_feature_that_matters(options):
    y = np.arange(150) % 2
    X = np.random.default_rng(0).normal(size=(150, 4)) + np.outer(4 * y, [0, 0, 1, 0])
    run = jc.train(jc.GMLVQ(**options), X, y, units=2)
    relevances, matrix = metrics.relevances(run), metrics.relevance_matrix(run)
    assert relevances[2] > 0.9
    assert relevances.sum() == pytest.approx(1, abs=1e-5)
    np.testing.assert_allclose(np.diag(matrix), relevances, atol=1e-6)


@pytest.mark.parametrize("options", [{}, {"rank": 1}, {"diagonal": True}, {"distance": "cosine"}])
def test_the_whole_projection_and_the_search_keep_the_models_distances(options):
    rule = jc.GMLVQ(**options)
    memory = rule.init(W, LABELS).memory
    omega = np.random.default_rng(1).normal(size=memory.omega.shape).astype(np.float32)
    run = run_of(rule, W, LABELS, memory=memory._replace(omega=omega))
    rows, prototypes = (metrics.projection(run, table, dimensions=4) for table in (X, W))
    d = np.linalg.norm(rows[:, None] - prototypes, axis=-1)
    d = d**2 / 2 if rule.distance == "cosine" else d
    np.testing.assert_allclose(metrics.distances(run, X), d, atol=1e-4)
    np.testing.assert_allclose(metrics.errors(run, X), d.min(axis=1), atol=1e-4)
    np.testing.assert_allclose(metrics.projection(run, X), rows[:, :2])


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: jc.GLVQ(learning_rate=1, relative_rate=0.5), "learning_rate or relative_rate"),
        (lambda: jc.RSLVQ(variance=1, relative_variance=0.5), "variance or relative_variance"),
        (lambda: jc.RSLVQ(learning_rate=1, variance=-1), "variance must be"),
        (lambda: jc.GLVQ(distance="dot"), "distance must be"),
        (lambda: jc.GMLVQ(rank=0), "rank must be"),
        (lambda: jc.GMLVQ(rank=2, diagonal=True), "not both"),
        (lambda: jc.train(jc.GMLVQ(rank=5), X, Y), "at most the 4 features, not 5"),
    ],
)
def test_bad_settings_are_named(make, message):
    with pytest.raises(ValueError, match=message):
        make()
