"""Running Oja's rule and judging the result."""

import warnings

import jax
import numpy as np
from numpy.typing import ArrayLike

from jaxcomp import schedules
from jaxcomp.core import checks
from jaxcomp.driving.divergence import DivergenceWarning
from jaxcomp.oja_check import stability
from jaxcomp.oja_check.diagnosis import Ending, diagnose
from jaxcomp.oja_check.report import OjaReport
from jaxcomp.oja_check.steady_state import Eigenbasis, steady_state_claims
from jaxcomp.planning import data
from jaxcomp.rules.hebbian import Oja
from jaxcomp.schedules import Schedule
from jaxcomp.theory import hebbian
from jaxcomp.training.train import train

_CHECKPOINTS = 80
#: The run is judged by the worst of this many readings over this last share of its steps, so that
#: one which is still jumping about cannot pass by luck.
_READINGS, _ENDING = 20, 0.02
#: The top eigenvector is "just the mean" within this angle of it, if the mean gives most of l_1.
_MEAN_DEGREES = 10.0


def check_oja(
    X: ArrayLike,
    *,
    center: bool = False,
    learning_rate: Schedule = None,
    relative_rate: Schedule = None,
    steps: int | None = None,
    seed: int = 0,
    sampling: str = "shuffle",
    progress: bool = True,
) -> OjaReport:
    """Train one `Oja` unit, in float64, and test four claims about it.

    1. The steady state has norm 1.
    2. It is the top eigenvector of the uncentered `C = <x x^T>`.
    3. It maximises `<y^2>` over unit vectors.
    4. Only that eigenvector is stable.

    Source: Oja (1982).

    Args:
        X: `[rows, features]`.
        center: Subtract the mean first, so that the answer is the first principal component.
        learning_rate: As for `Oja`. The default suits data of any scale.
        relative_rate: As for `Oja`.
        steps: How many updates. By default, enough for the default rate to settle on these data.
        seed: As for `train`.
        sampling: As for `train`.
        progress: As for `train`.

    Returns:
        A report to print, with each claim's measured value, expected value and verdict.

    Examples:
        >>> report = jc.check_oja(X, center=True, steps=600)
        >>> print(report.verdict)
        PASS: all four claims hold
    """
    rule = Oja(learning_rate, relative_rate)
    with jax.enable_x64(True):
        rows = _rows(X, center)
        basis = Eigenbasis(rows)
        steps = _length(rule, rows, steps)
        readings = np.linspace((1 - _ENDING) * steps, steps, _READINGS).round()
        recorded = np.union1d(np.geomspace(1, steps, _CHECKPOINTS).round(), [0, *readings])
        recorded = recorded.astype(int)
        with warnings.catch_warnings(action="ignore", category=DivergenceWarning):
            run = train(
                rule,
                rows,
                steps=steps,
                seed=seed,
                sampling=sampling,
                checkpoints=recorded,
                trajectory=True,
                progress=progress,
            )
        finite = recorded <= int(run.state.step)
        path = run.curves()["trajectory"][finite, 0]
        tau, last_rate = _elapsed(rule, basis, recorded)
        stable = stability.examine(rows, basis, seed)

    coordinates = basis.coordinates(path)
    flow = hebbian.flow(basis.diagonal, coordinates[0], tau)
    late = np.flatnonzero(recorded >= readings[0]).tolist() if finite.all() else [len(path) - 1]
    judged = max(late, key=lambda index: _strain(basis, coordinates[index]))
    claims = steady_state_claims(basis, coordinates[judged])
    notes = _notes(rows, basis, len(stable.growth))
    if not finite.all():
        notes.append(f"w overflowed, so it is measured at step {recorded[finite][-1]:,}.")
        claims["norm"] = claims["norm"]._replace(measured=np.inf)
    settled = all(claim.passed for claim in claims.values())
    ending = Ending(last_rate, tau[judged], flow[judged], run.diverged)
    return OjaReport(
        setup=_setup(rule, rows, center, steps, seed, sampling),
        claims=claims | stable.claims,
        causes={} if settled else diagnose(rows, basis, ending),
        notes=notes,
        weights=path[judged],
        eigenvector=np.copysign(1, coordinates[judged, 0]) * basis.vectors[0],
        eigenvalues=basis.values,
        steps=recorded[finite],
        run=basis.measure(coordinates),
        flow=basis.measure(flow[finite]),
        growth=stable.growth,
        predicted_growth=stable.predicted_growth,
    )


def _rows(X: ArrayLike, center: bool) -> np.ndarray:
    rows = np.asarray(data.numbers(X, "X"), float)
    if not np.isfinite(rows).all():
        row, column = np.argwhere(~np.isfinite(rows))[0]
        raise ValueError(
            f"X has {rows[row, column]} at row {row}, column {column}; "
            "Oja's rule needs a finite number in every cell"
        )
    data.extent(rows, gaps=False)
    if not center:
        return rows
    offsets = rows - rows[0]  # Exactly zero in a constant column, as `rows - mean` need not be.
    if not offsets.any():
        raise ValueError(
            "all rows are the same, so centred they are all zero and have no direction"
        )
    return offsets - offsets.mean(axis=0)


def _strain(basis: Eigenbasis, coordinates: np.ndarray) -> float:
    """The largest error at these coordinates, as a multiple of its tolerance."""
    claims = steady_state_claims(basis, coordinates).values()
    return max(abs(claim.measured - claim.expected) / claim.tolerance for claim in claims)


def _length(rule: Oja, rows: np.ndarray, steps: int | None) -> int:
    if steps is not None:
        return checks.count("steps", steps)
    rates = _schedule(rule)
    return len(rates) if isinstance(rates, np.ndarray) else rule.default_steps(rows, 1)


def _schedule(rule: Oja) -> Schedule:
    return rule.relative_rate if rule.learning_rate is None else rule.learning_rate


def _elapsed(rule: Oja, basis: Eigenbasis, recorded: np.ndarray) -> tuple[np.ndarray, float]:
    """The sum of the rates before each recorded step, and the last rate. Both leave out the cap."""
    unit = 1 / basis.values.sum() if rule.learning_rate is None else 1.0
    steps, tau = int(recorded[-1]), np.zeros(len(recorded))
    for begin in range(0, steps, schedules.PAGE):
        end = min(begin + schedules.PAGE, steps)
        rates = unit * schedules.tabulate(_schedule(rule), begin, end, steps)
        tau += np.append(0, np.cumsum(rates))[np.clip(recorded - begin, 0, end - begin)]
    return tau, float(rates[-1])


def _setup(rule: Oja, rows: np.ndarray, center: bool, steps: int, seed: int, sampling: str) -> str:
    rate = schedules.describe(_schedule(rule)) + " / <|x|^2>" * (rule.learning_rate is None)
    order = "shuffled epochs" if sampling == "shuffle" else "independent draws"
    return (
        f"Oja's rule on {len(rows):,} x {rows.shape[1]:,} {'centred' if center else 'uncentred'} "
        f"data: {steps:,} steps of {order} at the rate {rate}, seed {seed}."
    )


def _notes(rows: np.ndarray, basis: Eigenbasis, examined: int) -> list[str]:
    notes, mean = [], rows.mean(axis=0)
    degrees = np.degrees(hebbian.angle(mean, basis.vectors[0]))
    if mean @ mean > basis.values[0] / 2 and degrees < _MEAN_DEGREES:
        notes.append(
            f"the top eigenvector is just the direction of the mean, to {degrees:.2g} degrees. "
            "Centre the data to get the first principal component."
        )
    if (count := basis.top.sum()) > 1:
        notes.append(
            f"the top {count:,} eigenvalues are tied to within {hebbian.TIE:.0%}, so w is judged "
            "against their eigenspace. Where it ends in that space depends on the seed."
        )
    if examined < rows.shape[1]:
        notes.append(f"claim 4 covers the first {examined:,} of {rows.shape[1]:,} eigenvectors.")
    return notes
