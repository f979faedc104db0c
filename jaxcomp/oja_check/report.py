"""What the check found."""

import dataclasses
import textwrap
from typing import NamedTuple

import numpy as np

_WIDTH = 96


class Claim(NamedTuple):
    """One measurement against theory.

    Attributes:
        number: Which of the four claims it bears on.
        statement: That claim.
        quantity: What was measured.
        tolerance: How far `measured` may lie from `expected`.
    """

    number: int
    statement: str
    quantity: str
    measured: float
    expected: float
    tolerance: float

    @property
    def passed(self) -> bool:
        """Whether the measurement is within tolerance."""
        return bool(abs(self.measured - self.expected) <= self.tolerance)

    @property
    def verdict(self) -> str:
        """The word "pass" or "FAIL"."""
        return "pass" if self.passed else "FAIL"


class Path(NamedTuple):
    """`[checkpoints]` values of `|w|`, its angle to the top eigenspace, and `<y^2> / |w|^2`."""

    norm: np.ndarray
    degrees: np.ndarray
    power: np.ndarray


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class OjaReport:
    """The result of `check_oja`. Print it to read it. It is true if every claim passed.

    Attributes:
        setup: The data and the run, in words.
        claims: Each measurement by name: norm, angle, residual, power, jacobian and stable.
        causes: For a failure, "too few steps", "rate too high" or both, each with its evidence.
        notes: What else a reader should know, such as that the top eigenvalue is tied.
        weights: `[features]`, the w that was judged: the worst reading at the end of the run or,
            after an overflow, the last that was finite.
        eigenvector: `[features]`, the top eigenvector from `eigh`, with the sign of w.
        eigenvalues: `[k]`, largest first.
        steps: `[checkpoints]`, the steps at which w was recorded.
        run: The simulation at those steps.
        flow: The noise-free solution from the same start, at those steps.
        growth: For each eigenvector examined, how fast the worst nudge grows there, by autodiff.
        predicted_growth: The same by the formula: `l_2 - l_1` at the first, then `l_1 - l_a`.

    Examples:
        >>> report = jc.check_oja(X, center=True, steps=600)
        >>> report.passed, round(report.claims["norm"].measured, 1)
        (True, 1.0)
    """

    setup: str
    claims: dict[str, Claim]
    causes: dict[str, str]
    notes: list[str]
    weights: np.ndarray
    eigenvector: np.ndarray
    eigenvalues: np.ndarray
    steps: np.ndarray
    run: Path
    flow: Path
    growth: np.ndarray
    predicted_growth: np.ndarray

    @property
    def passed(self) -> bool:
        """Whether every claim passed."""
        return all(claim.passed for claim in self.claims.values())

    @property
    def verdict(self) -> str:
        """The outcome in one line."""
        if self.passed:
            return "PASS: all four claims hold"
        return f"FAIL: {' and '.join(self.causes) or 'the rule is not as stable as theory says'}"

    def table(self) -> dict[str, list[int | float | str]]:
        """The claims as columns, fit for `pandas.DataFrame`."""
        columns = *Claim._fields, "verdict"
        return {name: [getattr(claim, name) for claim in self.claims.values()] for name in columns}

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        row = "{:<42}{:>14}{:>14}{:>11}  {}".format
        lines = [_wrapped(self.setup), "", row("", "measured", "expected", "tolerance", "verdict")]
        for claim in self.claims.values():
            if (heading := f"{claim.number}. {claim.statement}") not in lines:
                lines.append(heading)
            numbers = f"{claim.measured:.7g}", f"{claim.expected:.7g}", f"{claim.tolerance:.2g}"
            lines.append(row(f"     {claim.quantity}", *numbers, claim.verdict))
        lines += ["", *(_wrapped(f"Note: {note}") for note in self.notes)]
        lines += [_wrapped(f"{cause.capitalize()}: {why}") for cause, why in self.causes.items()]
        return "\n".join([*lines, self.verdict])


def _wrapped(paragraph: str) -> str:
    return textwrap.fill(paragraph, _WIDTH, subsequent_indent="  ")
