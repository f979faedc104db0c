"""Bringing back the units of a codebook that a moving stream has left behind.

Under winner-take-all, the unit nearest to where the stream went follows it, and no other unit ever
wins again.
"""

import dataclasses

import jax
import numpy as np

from jaxcomp.rules.quantization import Conscience
from jaxcomp.training import Run

#: A unit is left behind once it has missed this many of the wins that it used to have. On a steady
#: stream the chance of that is about `exp(-_MISSED)`, however rarely the unit wins.
_MISSED = 20
#: Once the stream is known to move: the last rate, which costs about 2.5% in distortion, and the
#: strength of the conscience that keeps trailing units winning.
_FOLLOWING_RATE, _FOLLOWING_STRENGTH = 0.05, 2.0


def record(winners: np.ndarray, units: int) -> np.ndarray:
    """`[3, units]`: each unit's wins, the rows over which it made them, and the rows since."""
    wins = np.bincount(winners, minlength=units)
    return np.array([wins, np.full(units, len(winners)), np.zeros(units, int)])


def rows_at_once(units: int) -> int:
    """How many rows may be learned between two calls of `revived`."""
    return max(512, _MISSED * units)


def revived(run: Run, X: np.ndarray, record: np.ndarray) -> Run:
    """The run that has just learned X, with the units that are left behind moved onto rows of it.

    The rows are drawn as k-means++ draws them. `record` is brought up to date. If no unit is
    left behind, the answer is `run` itself.
    """
    wins, span, idle = record
    winners, reached = run.predict(X), np.zeros_like(idle)
    np.maximum.at(reached, winners, np.arange(1, len(X) + 1))
    wins += np.bincount(winners, minlength=len(wins))
    span += np.where(reached, idle + reached, 0)
    idle[:] = np.where(reached, len(X) - reached, idle + len(X))
    usual_wait = np.maximum(span / np.maximum(wins, 1), len(wins))
    if not (behind := np.flatnonzero(idle > _MISSED * usual_wait)).size:
        return run

    weights = np.array(run.state.weights)
    rows = np.where(np.isnan(X), weights[winners], X)
    errors = np.sum((rows - weights[winners]) ** 2, axis=1)
    rng = np.random.default_rng([run.seed, int(run.state.step)])
    for unit in behind:
        if errors.any():
            row = rng.choice(rows, p=errors / errors.sum())
            weights[unit], record[:, unit] = row, 0
            errors = np.minimum(errors, np.sum((rows - row) ** 2, axis=1))
    return dataclasses.replace(run, state=run.state.replace(weights=jax.device_put(weights)))


def following(run: Run) -> Run:
    """A run of `WTA`, under a rule that keeps up with a stream that moves."""
    fields = run.rule.fields()
    fields["learning_rate"] = fields["learning_rate"].replace(end=_FOLLOWING_RATE)
    rule = Conscience(**fields, strength=_FOLLOWING_STRENGTH)
    memory = rule.initial_memory(run.state.weights)
    start, state = (state.replace(memory=memory) for state in (run.start, run.state))
    return dataclasses.replace(run, rule=rule, start=start, state=state)
