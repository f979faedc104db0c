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
    """The eigenvalues and eigenvectors of `C = <x x^T>`, which the Hebbian rules learn.

    Args:
        X: `[rows, features]`. It is not centered.

    Returns:
        The `[k]` eigenvalues, largest first, and the `[k, features]` eigenvectors. k is the lesser
        of the rows and the features: any further eigenvalues are zero.

    Examples:
        >>> values, vectors = jc.theory.hebbian.spectrum(X - X.mean(axis=0))
        >>> values.round(2).tolist()
        [4.2, 0.24, 0.08, 0.02]
    """
    rows = np.asarray(X)
    if not rows.any():
        raise ValueError("the data are all zero, so there is no direction to learn")
    values, vectors = principal_axes(rows)
    if not values[0]:
        raise ValueError("the data are too small to square; rescale them")
    return values, vectors


def tied(eigenvalues: ArrayLike, index: int = 0, tie: float = TIE) -> np.ndarray:
    """`[k]`, whether each eigenvalue is so close to a chosen one that they count as equal.

    Args:
        eigenvalues: `[k]`, the eigenvalues l of `C = <x x^T>`, largest first.
        index: Which eigenvalue to compare the others with.
        tie: The most that they may differ, as a share of that eigenvalue.

    Examples:
        >>> jc.theory.hebbian.tied([2, 1.98, 1]).tolist()
        [True, True, False]
    """
    values = _descending(eigenvalues)
    return np.abs(values - values[index]) <= tie * values[index]


def angle(weights: ArrayLike, basis: ArrayLike) -> np.ndarray:
    """`[...]`, the angle in radians from weights to a line or a subspace.

    Args:
        weights: `[..., features]`, of any length.
        basis: A `[features]` unit vector, or `[k, features]` orthonormal rows.

    Examples:
        >>> print(np.degrees(jc.theory.hebbian.angle([1, 1], [1, 0])).round())
        45.0
    """
    w, rows = np.asarray(weights, float), np.atleast_2d(np.asarray(basis, float))
    along = w @ rows.T
    return np.arctan2(np.linalg.norm(w - along @ rows, axis=-1), np.linalg.norm(along, axis=-1))


def mean_update(C: ArrayLike, weights: ArrayLike) -> np.ndarray:
    """`[..., features]`, Oja's update averaged over x: `dw/dtau = C w - (w.C w) w` (Oja 1982).

    The time tau is the sum of the rates so far.

    Args:
        C: `[features, features]`, `<x x^T>`, or the `[features]` diagonal of a diagonal matrix.
        weights: `[..., features]`, the w at which to take it.

    Examples:
        >>> jc.theory.hebbian.mean_update([2, 1], [1, 0]).tolist()  # An eigenvector stays put.
        [0.0, 0.0]
    """
    w = np.asarray(weights, float)
    pull = w @ _matrix(C)
    return pull - np.sum(w * pull, axis=-1, keepdims=True) * w


def flow(C: ArrayLike, start: ArrayLike, tau: ArrayLike) -> np.ndarray:
    """`[..., features]`, where `mean_update` carries the weights: Oja's rule with no noise.

    With `v = exp(C tau) w_0`, it is `v / sqrt(1 - |w_0|^2 + |v|^2)`.

    Args:
        C: `[features, features]`, `<x x^T>`, or the `[features]` diagonal of a diagonal matrix.
        start: `[features]`, w_0.
        tau: `[...]`, the times, each the sum of the rates so far.

    Examples:
        >>> jc.theory.hebbian.flow([2, 1], [0.6, 0.8], [0, 1, 10]).round(2).tolist()
        [[0.6, 0.8], [0.9, 0.44], [1.0, 0.0]]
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
    """`[features, features]`, `C - (w.C w) I - 2 w w^T C`: the derivative of `mean_update` at w.

    Args:
        C: `[features, features]`, `<x x^T>`, or the `[features]` diagonal of a diagonal matrix.
        weights: `[features]`, w.

    Examples:
        >>> J = jc.theory.hebbian.jacobian([3, 1], [1, 0])
        >>> np.linalg.eigvalsh(J).round().tolist()  # Both negative: the top eigenvector is stable.
        [-6.0, -2.0]
    """
    matrix, w = _matrix(C), np.asarray(weights, float)
    return matrix - (w @ matrix @ w) * np.eye(len(w)) - 2 * np.outer(w, w @ matrix)


def growth_rates(eigenvalues: ArrayLike) -> np.ndarray:
    """`[k, k]`, how fast a small nudge grows when Oja's rule is at each eigenvector u of C.

    These are the eigenvalues of `jacobian`: row a is at `u_a`, and column b is along `u_b`. They
    are `l_b - l_a`, and `-2 l_a` along `u_a` itself, so only the first row is all negative.

    Args:
        eigenvalues: `[k]`, the eigenvalues l of `C = <x x^T>`, largest first.

    Examples:
        >>> jc.theory.hebbian.growth_rates([3, 1]).tolist()
        [[-6.0, -2.0], [2.0, -2.0]]
    """
    values = _descending(eigenvalues)
    return values[None] - values[:, None] - 2 * np.diag(values)


def fourth_moments(X: ArrayLike) -> np.ndarray:
    """`[k]`, the moments of the data that drive the noise in Oja's rule.

    They are `m_k = <(u_1.x)^2 (u_k.x)^2>`, where the u are the eigenvectors from `spectrum`.

    Args:
        X: `[rows, features]`. It is not centered.

    Examples:
        >>> jc.theory.hebbian.fourth_moments([[2, 1], [2, -1]]).round(2).tolist()
        [16.0, 4.0]
    """
    squares = (np.asarray(X, float) @ spectrum(X)[1].T) ** 2
    return squares[:, 0] @ squares / len(squares)


class NoiseFloor(NamedTuple):
    """The mean errors at which Oja's rule settles under a constant rate a, to first order in a.

    `noise_floor` returns it, and explains the symbols.

    Attributes:
        sine_squared: Of the angle to the top eigenspace, `(a/2) sum m_k / g_k`.
        excess_norm: `|w|^2 - 1 = a sum m_k / (2 l_1)`.
        lost_power: `l_1 - w.C w / |w|^2 = (a/2) sum m_k`.

    Examples:
        >>> floor = jc.theory.hebbian.noise_floor([2, 1], rate=0.01)
        >>> np.round(floor, 4).tolist()
        [0.01, 0.005, 0.01]
    """

    sine_squared: np.ndarray
    excess_norm: np.ndarray
    lost_power: np.ndarray


def noise_floor(
    eigenvalues: ArrayLike, rate: ArrayLike, moments: ArrayLike | None = None, tie: float = TIE
) -> NoiseFloor:
    """The errors that a constant rate leaves in Oja's rule, however long it runs.

    At the rate a, the mean `sin^2` of the angle to the top eigenspace is `(a/2) sum m_k / g_k`,
    with the gaps `g_k = l_1 - l_k`. The predictions are for independent draws, and they run low by
    a share of about `rate * tr C`.

    Args:
        eigenvalues: `[k]`, the eigenvalues l of `C = <x x^T>`, largest first.
        rate: a, a number or an array.
        moments: `[k]`, the m from `fourth_moments`. By default, those of a zero-mean Gaussian.
        tie: As for `tied`. Moving within the top eigenspace adds no angle and loses no power.

    Returns:
        A `NoiseFloor`, with each error in the shape of `rate`.

    Examples:
        >>> floor = jc.theory.hebbian.noise_floor([2, 1], rate=[0.01, 0.001])
        >>> floor.sine_squared.round(4).tolist()
        [0.01, 0.001]
    """
    values, half = _descending(eigenvalues), np.asarray(rate, float) / 2
    m, gaps = _noise(values, moments, tie)
    sideways = _moments(values, moments)[1:].sum()
    return NoiseFloor(half * np.sum(m / gaps), half * sideways / values[0], half * m.sum())


def critical_scale(eigenvalues: ArrayLike, tie: float = TIE) -> float:
    """The value that c must exceed for Oja's rule to have a 1/t error at the rate `c / (t_0 + t)`.

    It is `1 / (2 g_2)`, where g_2 is the gap from the top eigenvalue to the first that is not tied
    with it.

    Args:
        eigenvalues: `[k]`, the eigenvalues l of `C = <x x^T>`, largest first.
        tie: As for `tied`.

    Examples:
        >>> print(jc.theory.hebbian.critical_scale([3, 1]))
        0.25
    """
    _, gaps = _noise(eigenvalues, None, tie)
    return 0.5 / gaps.min(initial=np.inf)


def inverse_time_exponent(eigenvalues: ArrayLike, scale: ArrayLike, tie: float = TIE) -> np.ndarray:
    """How fast the error of Oja's rule falls at the rate `c / (t_0 + t)`.

    The `sin^2` of its angle falls as t to minus the power `min(1, 2 c g_2)`, where g_2 is the gap
    of `critical_scale`.

    Args:
        eigenvalues: `[k]`, the eigenvalues l of `C = <x x^T>`, largest first.
        scale: c, a number or an array.
        tie: As for `tied`.

    Returns:
        That power, in the shape of `scale`.

    Examples:
        >>> jc.theory.hebbian.inverse_time_exponent([3, 1], [0.125, 1]).tolist()
        [0.5, 1.0]
    """
    return 1 / np.maximum(1, critical_scale(eigenvalues, tie) / np.asarray(scale, float))


def inverse_time_error(
    eigenvalues: ArrayLike,
    scale: float,
    time: ArrayLike,
    moments: ArrayLike | None = None,
    tie: float = TIE,
) -> np.ndarray:
    """The mean `sin^2` of the angle that Oja's rule has left to go, at the rate `c / time`.

    It is `sum c^2 m_k / (2 c g_k - 1) / time`, with the gaps `g_k = l_1 - l_k`.

    Args:
        eigenvalues: `[k]`, the eigenvalues l of `C = <x x^T>`, largest first.
        scale: c, which must exceed `critical_scale`.
        time: `t_0 + t` at step t, a number or an array. The result has its shape.
        moments: `[k]`, the m from `fourth_moments`. By default, those of a zero-mean Gaussian.
        tie: As for `tied`.

    Examples:
        >>> jc.theory.hebbian.inverse_time_error([2, 1], 1, [100, 1000]).round(4).tolist()
        [0.02, 0.002]
    """
    if scale <= (least := critical_scale(eigenvalues, tie)):
        raise ValueError(f"the 1/t law needs a scale above {least:g}, not {scale:g}")
    m, gaps = _noise(eigenvalues, moments, tie)
    return np.sum(scale**2 * m / (2 * scale * gaps - 1)) / np.asarray(time, float)


def batch_error(
    eigenvalues: ArrayLike, samples: ArrayLike, moments: ArrayLike | None = None, tie: float = TIE
) -> np.ndarray:
    """The mean `sin^2` of the angle by which `eigh` on a sample misses the true top eigenvector.

    It is `sum m_k / g_k^2 / samples`, with the gaps `g_k = l_1 - l_k`. No rate beats it.

    Args:
        eigenvalues: `[k]`, the eigenvalues l of `C = <x x^T>`, largest first.
        samples: How many samples, a number or an array. The result has its shape.
        moments: `[k]`, the m from `fourth_moments`. By default, those of a zero-mean Gaussian.
        tie: As for `tied`.

    Examples:
        >>> jc.theory.hebbian.batch_error([2, 1], [100, 1000]).round(4).tolist()
        [0.02, 0.002]
    """
    m, gaps = _noise(eigenvalues, moments, tie)
    return np.sum(m / gaps / gaps) / np.asarray(samples, float)


def hebb_growth(
    eigenvalues: ArrayLike, rate: ArrayLike, moments: ArrayLike | None = None
) -> np.ndarray:
    """What each step of plain Hebbian learning adds to `log |w|`: `a l_1 - a^2 m_1 / 2`.

    Args:
        eigenvalues: `[k]`, the eigenvalues l of `C = <x x^T>`, largest first.
        rate: a, a number or an array. The result has its shape.
        moments: `[k]`, the m from `fourth_moments`. By default, those of a zero-mean Gaussian.

    Examples:
        >>> print(jc.theory.hebbian.hebb_growth([2, 1], rate=0.01).round(4))
        0.0194
    """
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
