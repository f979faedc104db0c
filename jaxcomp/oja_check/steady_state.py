"""Claims 1 to 3: where the weights end."""

import numpy as np

from jaxcomp.oja_check.report import Claim, Path
from jaxcomp.theory import hebbian

NORM_TOLERANCE = 0.01
DEGREES_TOLERANCE = 5.0
#: These two are shares of the top eigenvalue.
RESIDUAL_TOLERANCE, POWER_TOLERANCE = 0.05, 0.005


class Eigenbasis:
    """The coordinates in which `C = <x x^T>` is diagonal, for `[rows, features]` data.

    Attributes:
        values, vectors: As `spectrum` gives them.
        diagonal: `values`, and a zero for a last coordinate that holds what `vectors` do not span.
        top: Which coordinates make up the top eigenspace.
    """

    def __init__(self, X: np.ndarray) -> None:
        self.values, self.vectors = hebbian.spectrum(X)
        self.diagonal = np.append(self.values, 0)
        self.top = hebbian.tied(self.diagonal)

    def coordinates(self, weights: np.ndarray) -> np.ndarray:
        """`[..., k + 1]`, given `[..., features]`."""
        along = weights @ self.vectors.T
        rest = np.linalg.norm(weights - along @ self.vectors, axis=-1, keepdims=True)
        return np.concatenate([along, rest], axis=-1)

    def measure(self, coordinates: np.ndarray) -> Path:
        """The norm, angle and power of the weights at `[..., k + 1]` coordinates."""
        radians = hebbian.angle(coordinates, np.eye(self.top.sum(), len(self.top)))
        power = _direction(coordinates) ** 2 @ self.diagonal
        return Path(np.linalg.norm(coordinates, axis=-1), np.degrees(radians), power)


def steady_state_claims(basis: Eigenbasis, coordinates: np.ndarray) -> dict[str, Claim]:
    """Judge the weights at `[k + 1]` coordinates. Any direction in the top eigenspace will do."""
    norm, degrees, power = map(float, basis.measure(coordinates))
    largest = float(basis.values[0])
    shares = basis.diagonal / largest
    spread = float(1 - shares[basis.top][-1])
    residual = float(np.linalg.norm(hebbian.mean_update(shares, _direction(coordinates))))
    goal = "eigenspace" if basis.top.sum() > 1 else "eigenvector"
    eigenvector = "It is the top eigenvector of C = <x x^T>"
    return {
        "norm": Claim(1, "The steady state w has norm 1", "|w|", norm, 1, NORM_TOLERANCE),
        "angle": Claim(
            2, eigenvector, f"degrees from eigh's {goal}", degrees, 0, DEGREES_TOLERANCE
        ),
        "residual": Claim(
            2,
            eigenvector,
            "|C v - (v.C v) v| / l_1, v = w / |w|",
            residual,
            0,
            RESIDUAL_TOLERANCE + spread / 2,
        ),
        "power": Claim(
            3,
            "It maximises <y^2> over unit vectors",
            "<(v.x)^2>, against l_1",
            power,
            largest,
            (POWER_TOLERANCE + spread) * largest,
        ),
    }


def _direction(coordinates: np.ndarray) -> np.ndarray:
    norm = np.linalg.norm(coordinates, axis=-1, keepdims=True)
    return coordinates / np.where(norm > 0, norm, 1)
