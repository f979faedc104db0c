import jax
import numpy as np
import pytest

import jaxcomp as jc

LABELS = [0, 0, 1, 2]


def started(rule):
    """A state whose metrics have already turned, and a further sample."""
    rng = np.random.default_rng(0)
    state = rule.init(rng.normal(size=(4, 3)), LABELS)
    return jc.scan(rule, state, rng.normal(size=(30, 3)), np.arange(30) % 3), rng.normal(size=3)


@pytest.mark.usefixtures("float64")
@pytest.mark.parametrize("regularization", [None, 0.05])
@pytest.mark.parametrize("shape", [{}, {"rank": 2}, {"diagonal": True}], ids=str)
@pytest.mark.parametrize("kind", [jc.GMLVQ, jc.LGMLVQ])
def test_a_step_descends_the_loss_and_rescales_each_metric(kind, shape, regularization):
    rule = kind(0.02, metric_rate=0.03, regularization=regularization, **shape)
    state, x = started(rule)

    def loss(weights, omega):
        return rule.loss(
            state.replace(weights=weights, memory=state.memory._replace(omega=omega)), x, 0
        )

    slopes, after = (
        jax.grad(loss, (0, 1))(state.weights, state.memory.omega),
        rule.update(state, x, 0),
    )
    omega = np.array(state.memory.omega - 0.03 * slopes[1])
    for one in omega if kind is jc.LGMLVQ else [omega]:
        one /= np.linalg.norm(one)
    np.testing.assert_allclose(after.weights, state.weights - 0.02 * slopes[0], atol=1e-12)
    np.testing.assert_allclose(after.memory.omega, omega, atol=1e-12)


@pytest.mark.usefixtures("float64")
def test_a_hand_worked_step():
    # d_J = 1/2 and d_I = 2, so the gains at rate a are 1.28 a and -0.32 a.
    rule = jc.LGMLVQ(0.1, steepness=0, metric_rate=0.1)
    after = rule.update(rule.init([[1, 0], [0, 2]], [0, 1]), [0, 0], 0)
    np.testing.assert_allclose(after.weights, [[1 - 0.064, 0], [0, 2 + 0.032]])
    for omega, diagonal in zip(after.memory.omega, [[0.872, 1], [1, 1.128]], strict=True):
        np.testing.assert_allclose(omega, np.diag(diagonal) / np.linalg.norm(diagonal))


def test_the_units_of_a_class_can_share_a_metric():
    own, shared = (started(jc.LGMLVQ(classwise=flag))[0].memory.omega for flag in (False, True))
    assert (shared[0] == shared[1]).all()
    assert (shared[0] != shared[2]).any()
    assert (own[0] != own[1]).any()


def test_one_unit_a_class_separates_a_cross_that_no_single_metric_can():
    rng, y = np.random.default_rng(0), np.arange(2000) % 2
    X = rng.normal(size=(2000, 2)) * np.array([[1, 0.05], [0.05, 1]])[y]
    local, single = (jc.train(rule, X, y, units=2) for rule in (jc.LGMLVQ(), jc.GMLVQ()))
    assert local.history.accuracy[-1] > 0.93 > 0.8 > single.history.accuracy[-1]
    assert jc.metrics.relevances(local, unit=0)[1] > 0.9 < jc.metrics.relevances(local, unit=1)[0]
    each = [jc.metrics.relevance_matrix(local, unit) for unit in (0, 1)]
    np.testing.assert_allclose(jc.metrics.relevance_matrix(local), np.mean(each, 0), atol=1e-6)


@pytest.mark.parametrize("kind", [jc.GMLVQ, jc.LGMLVQ])
def test_regularization_keeps_a_metric_from_collapsing(iris, kind):
    results = jc.sweep(kind(), *iris, units=3, over={"regularization": [0, 0.01, 1]})
    runs = [jc.run_from(results, regularization=r) for r in (0, 0.01, 1)]
    least = [np.linalg.eigvalsh(jc.metrics.relevance_matrix(run, 1))[0] for run in runs]
    assert 5 * least[0] < least[1] < least[2] == pytest.approx(0.25, abs=0.05)


def test_local_metrics_start_from_a_first_phase_and_are_saved(iris, tmp_path):
    first = jc.train(jc.GMLVQ(), *iris, steps=200)
    run = jc.train(jc.LGMLVQ(regularization=0.01), *iris, start=first.state, steps=200)
    assert (run.start.memory.omega == first.state.memory.omega[None]).all()
    jc.save(tmp_path / "model", run)
    again = jc.load(tmp_path / "model")
    assert (jc.metrics.class_scores(again, iris[0]) == jc.metrics.class_scores(run, iris[0])).all()
