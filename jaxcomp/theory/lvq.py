"""LVQ's learning curves on two Gaussians, and the geometry of LVQ2.1's window."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import ArrayLike
from scipy import integrate
from scipy.special import ndtr

from jaxcomp.core import checks

#: The sign of class 0 and of class 1, and so of their prototypes.
_SIGN = np.array([1.0, -1.0])
_S, _W, _s = np.meshgrid(_SIGN, _SIGN, _SIGN, indexing="ij")
#: `f[S, W, s]`: the gain of prototype S, at a rate of 1, when W wins a sample of class s.
_GAINS = {
    "LVQ1": (_S == _W) * _S * _s,
    "LVQ+/-": _S * _s,
    "LFM": (_s != _W) * _S * _s,
    "WTA": (_S == _W) * 1.0,
}


class Overlaps(NamedTuple):
    """The order parameters of two prototypes, and the error that follows from them.

    The order parameters are the few dot products that decide the error in `TwoGaussians`.

    Attributes:
        R: `[..., 2, 2]`, `w_S . B_s` for prototype S and class axis s.
        Q: `[..., 2, 2]`, `w_S . w_T`.
        error: `[...]`, the chance that the nearer prototype has the wrong class.

    Examples:
        >>> model = jc.theory.lvq.TwoGaussians(features=2)
        >>> R, Q, error = model.overlaps([[2, 0], [0, 2]])
        >>> print(Q.tolist(), error.round(3))
        [[4.0, 0.0], [0.0, 4.0]] 0.24
    """

    R: np.ndarray
    Q: np.ndarray
    error: np.ndarray


@dataclasses.dataclass(frozen=True)
class TwoGaussians:
    """Two Gaussian classes, on which LVQ's learning curves can be predicted.

    It is a sampler, to pass as X to `train` and `sweep`. Class s, 0 or 1, is
    `x = L B_s + sqrt(v_s) noise`, where B_s is axis s and the noise is a unit Gaussian in N
    features. The predictions are for one prototype per class, class 0 first.

    Source: Biehl, Ghosh and Hammer (2007).

    Args:
        features: N, at least 2.
        offset: L, the distance from the origin to each class's mean.
        prior: The chance of class 0.
        variances: v_0 and v_1.

    Examples:
        >>> model = jc.theory.lvq.TwoGaussians(features=200)
        >>> curve = model.learning_curve("LVQ1", 0.1, 0.01 * np.eye(2, 200, 2), [0, 10, 100])
        >>> curve.error.round(2).tolist(), round(model.best_error(), 2)
        ([0.5, 0.26, 0.24], 0.24)
    """

    features: int = 200
    offset: float = 1.0
    prior: float = 0.5
    variances: tuple[float, float] = (1.0, 1.0)

    def __post_init__(self) -> None:
        checks.count("features", self.features, least=2)
        if not 0 < self.prior < 1:
            raise ValueError(f"prior must be above 0 and below 1, not {self.prior}")
        if not 0 <= self.offset < np.inf:
            raise ValueError(f"offset must be finite and not negative, not {self.offset}")
        if np.shape(self.variances) != (2,) or not all(0 < v < np.inf for v in self.variances):
            raise ValueError(f"variances must be two numbers above 0, not {self.variances}")
        vars(self)["variances"] = tuple(map(float, self.variances))  # A sampler must be hashable.

    def __call__(self, key: Array) -> tuple[Array, Array]:
        """One `[features]` sample and its class.

        Args:
            key: A JAX random key.
        """
        class_key, noise_key = jax.random.split(key)
        label = (jax.random.uniform(class_key) >= self.prior).astype(jnp.int32)
        mean = self.offset * jax.nn.one_hot(label, self.features)
        spread = jnp.sqrt(jnp.array(self.variances))[label]
        return mean + spread * jax.random.normal(noise_key, (self.features,)), label

    def overlaps(self, weights: ArrayLike) -> Overlaps:
        """R, Q and the error of a pair of prototypes. The error is exact for any N.

        Args:
            weights: `[..., 2, features]`, with the prototype of class 0 first.
        """
        w = np.asarray(weights, float)
        if w.shape[-2:] != (2, self.features):
            raise ValueError(f"weights must be [..., 2, {self.features}], not of shape {w.shape}")
        return self._with_error(w[..., :2], w @ w.mT)

    def best_error(self) -> float:
        """The least error of any plane, and so of any two prototypes."""
        p, spreads, half = self._priors, np.sqrt(self.variances), self.offset / 2**0.5
        # The best plane is where the two weighted densities cross, or at infinity.
        log_densities = [
            np.log(prior / spread) - np.polynomial.Polynomial([-mean, 1]) ** 2 / (2 * spread**2)
            for prior, spread, mean in zip(p, spreads, half * _SIGN, strict=True)
        ]
        crossings = (log_densities[0] - log_densities[1]).roots().real
        planes = np.append(crossings, [-np.inf, np.inf])[:, None]
        return float((ndtr((_SIGN * planes - half) / spreads) @ p).min())

    def learning_curve(
        self, rule: str, rate: float, start: ArrayLike, times: ArrayLike
    ) -> Overlaps:
        """The solution of the order-parameter equations, which are exact as N grows.

        Args:
            rule: "LVQ1", "LFM", "WTA", or "LVQ+/-", which is `LVQ21(window=1)`.
            rate: N times the rule's constant `learning_rate`.
            start: `[2, features]`, two different prototypes.
            times: `[times]`, steps divided by N, in rising order.

        Returns:
            `Overlaps` with a leading axis of times.
        """
        checks.choice("rule", rule, _GAINS)
        if not 0 <= rate < np.inf:
            raise ValueError(f"rate must be finite and not negative, not {rate}")
        R, Q, _ = self.overlaps(start)
        if Q.ndim != 2 or not 0 < _SIGN @ Q @ _SIGN < np.inf:
            raise ValueError("start must be two finite prototypes that differ")
        t = np.asarray(times, float)
        if t.ndim != 1 or not (t.size and t[0] >= 0 and t[-1] < np.inf and (np.diff(t) > 0).all()):
            raise ValueError("times must be a list of rising numbers, none of them negative")

        def flow(time: float, packed: np.ndarray) -> np.ndarray:
            return np.ravel(self._flow(_GAINS[rule], rate, *packed.reshape(2, 2, 2)))

        try:
            with np.errstate(over="raise", invalid="raise", divide="raise"):
                path = integrate.solve_ivp(
                    flow, (0, t[-1]), np.ravel([R, Q]), "LSODA", None, True, rtol=1e-9, atol=1e-12
                ).sol(t)
        except FloatingPointError:
            raise ValueError(f"{rule} overflows before time {t[-1]:g}; stop earlier") from None
        return self._with_error(*path.T.reshape(-1, 2, 2, 2).swapaxes(0, 1))

    @property
    def _priors(self) -> np.ndarray:
        return np.array([self.prior, 1 - self.prior])

    def _margins(self, R: np.ndarray, Q: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """How many deviations each class's mean lies on prototype 0's side, and `|w_0 - w_1|`."""
        gap = np.sqrt(np.maximum(_SIGN @ Q @ _SIGN, 0))[..., None]
        lead = self.offset * (_SIGN @ R) - (Q[..., :1, 0] - Q[..., 1:, 1]) / 2
        # Equal prototypes tie everywhere, and a tie goes to the first.
        z = np.divide(lead, gap, out=np.full_like(lead, np.inf), where=gap != 0)
        return z / np.sqrt(self.variances), gap

    def _with_error(self, R: np.ndarray, Q: np.ndarray) -> Overlaps:
        return Overlaps(R, Q, ndtr(-_SIGN * self._margins(R, Q)[0]) @ self._priors)

    def _flow(
        self, f: np.ndarray, rate: float, R: np.ndarray, Q: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The rates of change of R and Q."""
        p, v, L = self._priors, np.array(self.variances), self.offset
        z, gap = self._margins(R, Q)
        wins = p * ndtr(np.outer(_SIGN, z))  # The chance of winner W and class s together.
        pull = np.einsum("SWs,Ws->Ss", f, wins)
        decay = pull.sum(axis=1, keepdims=True)
        border = (f[:, 0] - f[:, 1]) @ (p * np.sqrt(v / (2 * np.pi)) * np.exp(-(z**2) / 2)) / gap
        drift = L * pull @ R.T + np.outer(border, _SIGN @ Q) - decay * Q
        noise = np.einsum("SWs,TWs,Ws,s->ST", f, f, wins, v)
        return (
            rate * (L * pull + np.outer(border, _SIGN @ R) - decay * R),
            rate * (drift + drift.T) + rate**2 * noise,
        )


def runaway_rate(learning_rate: float, prior: float) -> float:
    """How fast `LVQ21` with no window drives away the prototype of the rarer of two classes.

    That prototype flees as `exp(rate * steps)`, and the rate is `a |p_0 - p_1|`.

    Args:
        learning_rate: a, which is small and constant.
        prior: p_0, the chance of class 0.

    Examples:
        >>> round(jc.theory.lvq.runaway_rate(0.01, prior=0.8), 4)
        0.006
    """
    if not 0 <= prior <= 1:
        raise ValueError(f"prior must be between 0 and 1, not {prior}")
    return learning_rate * abs(2 * prior - 1)


def window_balls(pair: ArrayLike, window: float) -> tuple[np.ndarray, float]:
    """The two balls in which a sample is too near one prototype to be in `LVQ21`'s window.

    The window of two prototypes is all of space but these. With `s = (1 - e) / (1 + e)`, the ball
    around w_0 has the center `(w_0 - s^2 w_1) / (1 - s^2)` and the radius
    `s |w_0 - w_1| / (1 - s^2)`.

    Args:
        pair: `[2, features]`, the prototypes.
        window: e, as for `LVQ21`, above 0 and at most 1.

    Returns:
        The `[2, features]` centers, and the radius of both balls.

    Examples:
        >>> centers, radius = jc.theory.lvq.window_balls([[0], [3]], window=1 / 3)
        >>> centers.round(2).tolist(), round(radius, 2)
        ([[-1.0], [4.0]], 2.0)
    """
    w = np.asarray(pair, float)
    if w.ndim != 2 or len(w) != 2:
        raise ValueError(f"pair must be [2, features], not of shape {w.shape}")
    if not 0 < window <= 1:
        raise ValueError(f"window must be above 0 and at most 1, not {window}")
    s = (1 - window) / (1 + window)
    return (w - s**2 * w[::-1]) / (1 - s**2), float(s * np.linalg.norm(w[0] - w[1]) / (1 - s**2))
