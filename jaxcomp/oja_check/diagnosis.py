"""Why a run missed the steady state. The question is whether more steps would have cured it."""

from typing import NamedTuple

import numpy as np

from jaxcomp.oja_check import steady_state
from jaxcomp.oja_check.steady_state import Eigenbasis
from jaxcomp.rules.hebbian_base import RATE_CAP
from jaxcomp.theory import hebbian

TOO_FEW_STEPS, RATE_TOO_HIGH = "too few steps", "rate too high"

#: A single run often lies several times above the mean noise floor.
_UNLUCKY = 10


class Ending(NamedTuple):
    """How a run ended.

    Attributes:
        rate: The last step's rate.
        tau: The sum of all the rates.
        flow: The coordinates that the noise-free flow reaches by then.
        diverged: Whether the weights grew far past norm 1.
    """

    rate: float
    tau: float
    flow: np.ndarray
    diverged: bool


def diagnose(X: np.ndarray, basis: Eigenbasis, ending: Ending) -> dict[str, str]:
    """Each cause of a failure on `[rows, features]` data, with its evidence."""
    safe = RATE_CAP / np.einsum("ij,ij->i", X, X).max()
    if ending.diverged:
        why = f"the weights blew up. They cannot at rates up to 0.5 / max |x|^2 = {safe:.2g}."
        return {RATE_TOO_HIGH: why}

    causes = {}
    if not all(
        claim.passed for claim in steady_state.steady_state_claims(basis, ending.flow).values()
    ):
        causes[TOO_FEW_STEPS] = _unfinished(basis, ending)
    noise = _noise_over_tolerance(X, basis, ending.rate)
    if noise > (1 if causes else 1 / _UNLUCKY):
        causes[RATE_TOO_HIGH] = (
            f"at the last rate, {ending.rate:.2g}, sampling noise keeps w from settling however "
            f"long it runs. Let the rate fall to about {ending.rate / noise / (3 * _UNLUCKY):.1g}."
        )
    elif ending.rate > safe and not causes:
        causes[RATE_TOO_HIGH] = (
            f"the last rate, {ending.rate:.2g}, is too high for the largest rows. "
            f"Let it fall below 0.5 / max |x|^2 = {safe:.2g}."
        )
    lingering = "the last rate is low enough, but the run ended before its early noise had faded."
    return causes or {TOO_FEW_STEPS: lingering}


def _unfinished(basis: Eigenbasis, ending: Ending) -> str:
    gap = basis.values[0] - basis.diagonal[~basis.top][0]
    return (
        f"even without noise, w would still be {basis.measure(ending.flow).degrees:.3g} degrees "
        f"off. The rates add up to {ending.tau:.2g}, and converging takes about 7 / gap = "
        f"{7 / gap:.2g}. Use more steps, or a higher rate if it is very low."
    )


def _noise_over_tolerance(X: np.ndarray, basis: Eigenbasis, rate: float) -> float:
    """The predicted noise floor as a multiple of the tolerance that it strains most."""
    largest = basis.values[0]
    moments = hebbian.fourth_moments(X / np.sqrt(largest))
    floor = hebbian.noise_floor(basis.values / largest, rate * largest, moments)
    return float(
        max(
            floor.sine_squared / np.sin(np.radians(steady_state.DEGREES_TOLERANCE)) ** 2,
            floor.excess_norm / 2 / steady_state.NORM_TOLERANCE,
            floor.lost_power / steady_state.POWER_TOLERANCE,
        )
    )
