"""What the Hebbian rules' `angle` is measured against, when the data come from a sampler."""

from typing import Any, NamedTuple

import jax
import numpy as np

from jaxcomp.core import devices
from jaxcomp.planning.plan import Plan
from jaxcomp.planning.samplers import FOR_MOMENTS
from jaxcomp.rules.hebbian_base import HebbianRule

#: With this many draws for each step, the reference is several times sharper than any run can be.
_DRAWS_A_STEP = 32
#: The most numbers that are drawn, and the most products of two that are summed.
_MOST_VALUES, _MOST_PRODUCTS = 2**28, 2**37
_BATCH_VALUES = 2**18


class Reference(NamedTuple):
    """What `Rule.reference` gives, and how far it can be trusted.

    Attributes:
        sharp_until: The last step at which no run can be as accurate as the reference.
        resolution: Later on, any smaller angle than this means nothing.
    """

    value: Any
    sharp_until: float = np.inf
    resolution: float = 0.0


def from_sampler(plan: Plan, rule: HebbianRule, step: int) -> Reference:
    """From the second moments that the sampler states, or else from many draws or held-out rows."""
    sampler, (rows, features) = plan.data.sampler, plan.data.X.shape
    assert sampler is not None
    affordable = min(_MOST_VALUES // features, _MOST_PRODUCTS // features**2)
    affordable //= 16 * len(plan.checkpoints) if sampler.drifts else 1
    count: float = min(affordable, _DRAWS_A_STEP * max(plan.steps, 1000))
    moments: Any = sampler.second_moments
    if moments is not None:
        moments, count = np.asarray(moments(step) if callable(moments) else moments, float), np.inf
        if moments.shape != (features, features):
            raise ValueError(f"second_moments must be {features} x {features}, not {moments.shape}")
    elif rows - plan.data.given > count and not sampler.drifts:
        valid = plan.pools[0].rows(plan.pools[0].fold(0).test)[0].astype(float)
        moments, count = valid.T @ valid / len(valid), len(valid)
    else:
        size = max(1, _BATCH_VALUES // features)
        firsts, moments = range(0, max(int(count), 1), size), 0.0
        with devices.host():
            for first in firsts:
                X = np.asarray(
                    jax.device_get(sampler.table(FOR_MOMENTS, size, step, first)[0]), float
                )
                moments += X.T @ X / (size * len(firsts))

    values, vectors = np.linalg.eigh(moments)
    values, vectors = values[::-1].clip(0), vectors.T[::-1]
    # These few rows have just those moments.
    reference = rule.reference(np.sqrt(features * values)[:, None] * vectors, plan.units)
    return Reference(
        reference, count / _DRAWS_A_STEP, 2 * _noise(values, reference[1]) / count**0.5
    )


def _noise(values: np.ndarray, goals: np.ndarray) -> float:
    """The typical angle by which N Gaussian draws miss a unit's goal, times the root of N."""
    values = values[: goals.shape[1]]
    with np.errstate(divide="ignore", invalid="ignore"):
        pairs = np.outer(values, values) / np.subtract.outer(values, values) ** 2
    return max((pairs[np.ix_(goal, ~goal)].sum() / max(goal.sum(), 1)) ** 0.5 for goal in goals)
