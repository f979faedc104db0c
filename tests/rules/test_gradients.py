"""`jax.grad` through several updates is finite, and equal to finite differences."""

import jax
import numpy as np
import pytest
from jax.flatten_util import ravel_pytree

import jaxcomp as jc

GRID = jc.Grid.hexagonal(2, 2)
PROTOTYPES = [jc.WTA(), jc.NeuralGas(), jc.Conscience(), jc.SOM(GRID), jc.BatchSOM(GRID)]
PROTOTYPES += [jc.LVQ1(), jc.OLVQ1(), jc.LVQ21(), jc.LVQ3(), jc.LFM()]
PROTOTYPES += [jc.GLVQ(), jc.GMLVQ(), jc.RSLVQ()]
RULES = [*PROTOTYPES, jc.Hebb(), jc.Oja(), jc.Sanger(), jc.OjaSubspace()]
RULES += [rule.replace(distance="cosine") for rule in PROTOTYPES]

rng = np.random.default_rng(0)
WEIGHTS, X, PROBE = rng.normal(size=(4, 5)) / 2, rng.normal(size=(6, 5)), rng.normal(size=(4, 5))
LABELS, Y = np.array([0, 1, 0, 1]), np.arange(6) % 2


def outcome(rule, settings, weights, X):
    """One number that depends on every weight after six updates, from the first on."""
    rule = rule.bind(**settings)
    state = rule.init(weights, LABELS if rule.supervised else None, steps=20)
    samples = jax.numpy.stack([X] * len(X)) if rule.batch else X
    state = jax.lax.scan(lambda s, pair: (rule.update(s, *pair), None), state, (samples, Y))[0]
    return (state.weights * PROBE).sum()


def changed(array, row, value):
    copy = array.copy()
    copy[row] = value
    return copy


@pytest.mark.parametrize(
    "rule", RULES, ids=lambda rule: f"{type(rule).__name__}-{getattr(rule, 'distance', 'linear')}"
)
def test_gradients_in_the_settings_weights_and_samples(rule, float64):
    point, unravel = ravel_pytree((rule.settings(), WEIGHTS, X))
    both = jax.jit(jax.value_and_grad(lambda point: outcome(rule, *unravel(point))))
    gradient = both(point)[1]
    assert np.abs(gradient[: -WEIGHTS.size - X.size]).max() > 0
    differences = [
        (both(point + h)[0] - both(point - h)[0]) / 2e-8 for h in np.eye(len(point)) / 1e8
    ]
    np.testing.assert_allclose(gradient, differences, rtol=1e-4, atol=1e-5)

    for weights, samples in [
        (WEIGHTS, changed(X, 0, 0)),
        (changed(WEIGHTS, 0, 0), X),
        (WEIGHTS, changed(X, 0, WEIGHTS[0])),
        (changed(WEIGHTS, 1, WEIGHTS[0]), X),
        (0 * WEIGHTS, 0 * X),
    ]:
        assert np.isfinite(both(ravel_pytree((rule.settings(), weights, samples))[0])[1]).all()
