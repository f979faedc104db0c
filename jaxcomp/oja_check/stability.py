"""Claim 4: which eigenvectors are stable, by autodiff of the rule's own update.

Whole Jacobians at every eigenvector would cost `features^4`. So each is applied to two vectors:
the direction that should grow fastest, and a random one, which exposes an error anywhere in it.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxcomp.oja_check.report import Claim
from jaxcomp.oja_check.steady_state import Eigenbasis
from jaxcomp.rules.hebbian import Oja
from jaxcomp.theory import hebbian

#: As a share of the top eigenvalue.
_ROUNDING = 1e-9
#: The most rows x eigenvectors x features to differentiate: a few seconds' work.
_MOST_WORK = 2**29


class Stability(NamedTuple):
    """The claims, and `[examined]` growth rates of the worst nudge at each eigenvector."""

    claims: dict[str, Claim]
    growth: np.ndarray
    predicted_growth: np.ndarray


def examine(X: np.ndarray, basis: Eigenbasis, seed: int) -> Stability:
    """Differentiate the update, averaged over `[rows, features]` data, at the eigenvectors."""
    largest, vectors = basis.values[0], basis.vectors
    shares = basis.values / largest
    if len(X) * vectors.size <= _MOST_WORK / 4:
        rows = X / np.sqrt(len(X) * largest)
    else:  # The update is quadratic in x, so these few rows, which have the same C, have its mean.
        rows = np.sqrt(shares)[:, None] * vectors
    count = int(np.clip(_MOST_WORK // rows.size, 1, len(vectors)))

    rates = hebbian.growth_rates(shares)[:count]
    worst = np.eye(len(shares))[rates.argmax(axis=1)]
    random = np.random.default_rng([seed, 2]).normal(size=rates.shape)
    nudges = np.stack([worst, random / np.linalg.norm(random, axis=1, keepdims=True)])
    responses = np.asarray(_responses(Oja(), rows, vectors[:count], nudges @ vectors))

    error = float(np.linalg.norm(responses - (rates * nudges) @ vectors, axis=-1).max())
    growth = np.sum(responses[0] * vectors[rates.argmax(axis=1)], axis=1)
    stable = int(np.sum(growth <= _ROUNDING))
    equal_to_top = int(hebbian.tied(shares, tie=_ROUNDING)[:count].sum())
    statement = "Only that eigenvector is stable"
    claims = {
        "jacobian": Claim(4, statement, "|autodiff - formula| / l_1", error, 0, _ROUNDING),
        "stable": Claim(
            4, statement, f"stable eigenvectors, of {count:,}", stable, equal_to_top, 0
        ),
    }
    return Stability(claims, growth * largest, rates.max(axis=1) * largest)


@jax.jit
def _responses(rule: Oja, rows: Array, points: Array, nudges: Array) -> Array:
    """`J v` for `[2, points, features]` nudges v, where J differentiates the sum of the updates."""

    def total_change(w: Array) -> Array:
        return jnp.sum(jax.vmap(rule.change, (None, 0))(w[None], rows), axis=(0, 1))

    def respond(point: tuple[Array, Array]) -> Array:
        w, pair = point
        return jax.vmap(lambda nudge: jax.jvp(total_change, [w], [nudge])[1])(pair)

    return lax.map(respond, (points, nudges.swapaxes(0, 1))).swapaxes(0, 1)
