"""Robust soft LVQ (Seo and Obermayer 2003)."""

from collections.abc import Mapping
from typing import ClassVar

import jax.numpy as jnp
from jax import Array, lax
from jax.nn import logsumexp
from jax.typing import ArrayLike

from jaxcomp.rules.base import Label
from jaxcomp.rules.lvq import LVQ
from jaxcomp.rules.margin import blend, ratio, rivals
from jaxcomp.rules.prototype import Gains
from jaxcomp.rules.rates import automatic
from jaxcomp.schedules import Schedule
from jaxcomp.state import State

#: The margin is averaged over this many samples and then fixed. A variance that kept following it
#: would push the prototypes apart without end.
_FIRST = 256


class RSLVQ(LVQ):
    """Gradient ascent on the log probability of the right class, under a mixture of Gaussians.

    With d a squared distance, P is the softmax of `-d_k / (2 v)` over all units, and P* the same
    over the units of the sample's class. The gains are `g_k = (a / v) (P*_k - P_k)`.

    Source: Seo and Obermayer (2003), who call it robust soft LVQ.

    Args:
        learning_rate: The schedule of a, applied as given, in units of squared length. With None,
            `a / v` is `relative_rate`, which suits data of any scale.
        relative_rate: The schedule of `a / v`.
        variance: The schedule of v, applied as given. With None, v is `relative_variance` times the
            geometric mean of `|d_I - d_J|` over the first 256 samples (see `GLVQ`).
        relative_variance: The schedule in that formula.
        distance: "euclidean" or "cosine".
        missing: As for `PrototypeRule`.

    Examples:
        >>> rule = jc.RSLVQ(learning_rate=1, variance=1)
        >>> state = rule.init([[0], [4]], ["a", "b"])
        >>> rule.update(state, [2], "a").weights.tolist()  # Midway, P is 0.5 for both.
        [[1.0], [5.0]]
    """

    learning_rate: Schedule = None
    relative_rate: Schedule = automatic(0.1)
    variance: Schedule = None
    relative_variance: Schedule = 0.1

    allowed_distances: ClassVar[tuple[str, ...]] = ("euclidean", "cosine")
    overrides: ClassVar[Mapping[str, str]] = {
        "learning_rate": "relative_rate",
        "variance": "relative_variance",
    }

    def gains(self, distances: Array, label: Label, state: State) -> Gains:
        v, margin = self._variance(distances, label, state)
        rate = self.relative_rate if self.learning_rate is None else ratio(self.learning_rate, v)
        right = state.labels == label
        gains = rate * (_softmin(distances, v, among=right) - _softmin(distances, v))
        return Gains(jnp.where(right.any(), gains, 0), memory=margin)

    def loss(self, state: State, x: ArrayLike, label: ArrayLike) -> Array:
        """Minus the log probability of one sample's class, at the variance that a step uses.

        Args:
            state: A `State`, whose weights are `[units, features]`.
            x: `[features]`, the sample.
            label: The sample's class.
        """
        rule, code = self.at(state), state.code(label)
        distances = rule.distances(state, jnp.asarray(x, state.weights.dtype))
        v, _ = rule._variance(lax.stop_gradient(distances), code, state.replace(classes=None))
        logits, right = -ratio(distances, 2 * v), state.codes == code
        return logsumexp(logits) - logsumexp(logits, where=right | ~right.any())

    def _variance(self, distances: Array, label: Label, state: State) -> tuple[Array, Array]:
        """v for this sample, and the mean margin after it."""
        if self.variance is not None:
            return self.variance, state.memory
        d = rivals(distances, state.labels, label).distances
        share = jnp.where(state.step < _FIRST, 1 / (state.step + 1), 0)
        margin = blend(state.memory, jnp.abs(d[1] - d[0]), share)
        return self.relative_variance * margin, margin

    def initial_memory(self, weights: Array) -> Array:
        return jnp.zeros((), weights.dtype)


def _softmin(distances: Array, variance: Array, among: Array | bool = True) -> Array:
    """The softmax of `-distances / (2 variance)` among some units, and 0 for the rest.

    At variance 0, the nearest units share it. No infinity is divided, since that would make the
    gradient NaN.
    """
    excess = jnp.where(among, distances - jnp.where(among, distances, jnp.inf).min(), 0)
    soft = variance > 0
    odds = jnp.exp(-excess / jnp.where(soft, 2 * variance, 1))
    odds = jnp.where(among & (soft | (excess == 0)), odds, 0)
    return odds / jnp.maximum(odds.sum(), 0.5)  # The sum is at least 1, or else there are none.
