"""What theory predicts of Hebb's and Oja's rules.

`C = <x x^T>` is uncentered. Its eigenvalues `l_1 >= l_2 >= ...` are always given largest first, its
eigenvectors are `u_k`, and `g_k = l_1 - l_k`. Time `tau` is the sum of the rates so far. The noise
formulas hold for independent draws (`sampling="independent"`): shuffled epochs are much quieter.
Everything here is NumPy in float64.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from jaxcomp.core.eigen import principal_axes

#: Eigenvalues that differ by no more than this share count as tied.
TIE = 0.03


def spectrum(X: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """The `[k]` eigenvalues of `<x x^T>`, largest first, and its `[k, features]` eigenvectors.

    X is `[rows, features]`, and k is the lesser of the two: any further eigenvalues are zero.
    """
    rows = np.asarray(X)
    if not rows.any():
        raise ValueError("the data are all zero, so there is no direction to learn")
    values, vectors = principal_axes(rows)
    if not values[0]:
        raise ValueError("the data are too small to square; rescale them")
    return values, vectors


def tied(eigenvalues: ArrayLike, index: int = 0, tie: float = TIE) -> np.ndarray:
    """`[k]`, whether each eigenvalue differs from the one at `index` by at most the share `tie`."""
    values = _descending(eigenvalues)
    return np.abs(values - values[index]) <= tie * values[index]


def angle(weights: ArrayLike, basis: ArrayLike) -> np.ndarray:
    """`[...]`, the radians from `[..., features]` weights to a line or a subspace.

    `basis` is a `[features]` unit vector, or `[k, features]` orthonormal rows.
    """
    w, rows = np.asarray(weights, float), np.atleast_2d(np.asarray(basis, float))
    along = w @ rows.T
    return np.arctan2(np.linalg.norm(w - along @ rows, axis=-1), np.linalg.norm(along, axis=-1))


def mean_update(C: ArrayLike, weights: ArrayLike) -> np.ndarray:
    """`dw/dtau = C w - (w.C w) w` at `[..., features]` weights: Oja's update, averaged over x.

    Here and below, C is `[features, features]`, or the `[features]` diagonal of a diagonal matrix.
    """
    w = np.asarray(weights, float)
    pull = w @ _matrix(C)
    return pull - np.sum(w * pull, axis=-1, keepdims=True) * w


def flow(C: ArrayLike, start: ArrayLike, tau: ArrayLike) -> np.ndarray:
    """`[..., features]`, where `mean_update` has carried a `[features]` start by the times `[...]`.

    With `v = exp(C tau) w_0`, it is `v / sqrt(1 - |w_0|^2 + |v|^2)`.
    """
    values, first = np.asarray(C, float), np.asarray(start, float)
    if values.ndim == 2:
        values, columns = np.linalg.eigh(values)
        return flow(values, first @ columns, tau) @ columns.T
    time = np.asarray(tau, float)[..., None]
    # Dividing through by the fastest growth that the start has keeps every exponent negative.
    fastest = values[first != 0].max(initial=0)
    v = first * np.exp(np.minimum(values - fastest, 0) * time)
    slack = (1 - first @ first) * np.exp(-2 * fastest * time)
    return v / np.sqrt(slack + np.sum(v**2, axis=-1, keepdims=True))


def jacobian(C: ArrayLike, weights: ArrayLike) -> np.ndarray:
    """`[features, features]`, `C - (w.C w) I - 2 w w^T C`: the derivative of `mean_update` at w."""
    matrix, w = _matrix(C), np.asarray(weights, float)
    return matrix - (w @ matrix @ w) * np.eye(len(w)) - 2 * np.outer(w, w @ matrix)


def growth_rates(eigenvalues: ArrayLike) -> np.ndarray:
    """`[k, k]`, the eigenvalues of `jacobian`: row a is at `u_a`, and column b is along `u_b`.

    They are `l_b - l_a`, and `-2 l_a` along `u_a` itself, so only the first row is all negative.
    """
    values = _descending(eigenvalues)
    return values[None] - values[:, None] - 2 * np.diag(values)


def fourth_moments(X: ArrayLike) -> np.ndarray:
    """`[k]`, `m_k = <(u_1.x)^2 (u_k.x)^2>` over `[rows, features]` data: what drives the noise."""
    squares = (np.asarray(X, float) @ spectrum(X)[1].T) ** 2
    return squares[:, 0] @ squares / len(squares)


class NoiseFloor(NamedTuple):
    """The mean errors at which Oja's rule settles under a constant rate a, to first order in a.

    Attributes:
        sine_squared: Of the angle to the top eigenspace, `(a/2) sum m_k / g_k`.
        excess_norm: `|w|^2 - 1 = a sum m_k / (2 l_1)`.
        lost_power: `l_1 - w.C w / |w|^2 = (a/2) sum m_k`.
    """

    sine_squared: np.ndarray
    excess_norm: np.ndarray
    lost_power: np.ndarray


def noise_floor(
    eigenvalues: ArrayLike, rate: ArrayLike, moments: ArrayLike | None = None, tie: float = TIE
) -> NoiseFloor:
    """The errors left by a constant rate, each in the shape of `rate`.

    They run low by a share of about `rate * tr C`.

    Args:
        eigenvalues: `[k]`, of C.
        rate: A number or an array.
        moments: `[k]`, from `fourth_moments`. By default, those of a zero-mean Gaussian.
        tie: As for `tied`. Moving within the top eigenspace adds no angle and loses no power.
    """
    values, half = _descending(eigenvalues), np.asarray(rate, float) / 2
    m, gaps = _noise(values, moments, tie)
    sideways = _moments(values, moments)[1:].sum()
    return NoiseFloor(half * np.sum(m / gaps), half * sideways / values[0], half * m.sum())


def critical_scale(eigenvalues: ArrayLike, tie: float = TIE) -> float:
    """`1 / (2 g_2)`, which c must exceed for the rate `c / (t_0 + t)` to give a 1/t error."""
    _, gaps = _noise(eigenvalues, None, tie)
    return 0.5 / gaps.min(initial=np.inf)


def inverse_time_exponent(eigenvalues: ArrayLike, scale: ArrayLike, tie: float = TIE) -> np.ndarray:
    """`min(1, 2 c g_2)`: at the rate `c / (t_0 + t)`, `sin^2` falls as t to minus this power."""
    return 1 / np.maximum(1, critical_scale(eigenvalues, tie) / np.asarray(scale, float))


def inverse_time_error(
    eigenvalues: ArrayLike,
    scale: float,
    time: ArrayLike,
    moments: ArrayLike | None = None,
    tie: float = TIE,
) -> np.ndarray:
    """The mean `sin^2` at the rate `c / time`: `sum c^2 m_k / (2 c g_k - 1) / time`.

    `scale` is c, which must exceed `critical_scale`, and `time` is `t_0 + t`. The other arguments
    are those of `noise_floor`.
    """
    if scale <= (least := critical_scale(eigenvalues, tie)):
        raise ValueError(f"the 1/t law needs a scale above {least:g}, not {scale:g}")
    m, gaps = _noise(eigenvalues, moments, tie)
    return np.sum(scale**2 * m / (2 * scale * gaps - 1)) / np.asarray(time, float)


def batch_error(
    eigenvalues: ArrayLike, samples: ArrayLike, moments: ArrayLike | None = None, tie: float = TIE
) -> np.ndarray:
    """`sum m_k / g_k^2 / samples`, the mean `sin^2` of `eigh`, which no rate beats."""
    m, gaps = _noise(eigenvalues, moments, tie)
    return np.sum(m / gaps / gaps) / np.asarray(samples, float)


def hebb_growth(
    eigenvalues: ArrayLike, rate: ArrayLike, moments: ArrayLike | None = None
) -> np.ndarray:
    """`a l_1 - a^2 m_1 / 2`, what each step of plain Hebbian learning adds to `log |w|`."""
    values, a = _descending(eigenvalues), np.asarray(rate, float)
    return a * values[0] - a**2 * _moments(values, moments)[0] / 2


def _descending(eigenvalues: ArrayLike) -> np.ndarray:
    values = np.asarray(eigenvalues, float)
    if values.ndim != 1 or not values.size or not (np.diff(values) <= 0).all():
        raise ValueError(f"eigenvalues must be a list with the largest first, not {values}")
    return values


def _matrix(C: ArrayLike) -> np.ndarray:
    matrix = np.asarray(C, float)
    return np.diag(matrix) if matrix.ndim == 1 else matrix


def _moments(values: np.ndarray, moments: ArrayLike | None) -> np.ndarray:
    if moments is None:
        return values[0] * np.append(3 * values[0], values[1:])
    return np.asarray(moments, float)


def _noise(
    eigenvalues: ArrayLike, moments: ArrayLike | None, tie: float
) -> tuple[np.ndarray, np.ndarray]:
    """`m_k` and `g_k` for each direction outside the top eigenspace."""
    values = _descending(eigenvalues)
    outside = ~tied(values, 0, tie)
    return _moments(values, moments)[outside], values[0] - values[outside]
