"""A trained model: using it, and carrying it on."""

import dataclasses
import functools
import warnings
from typing import TYPE_CHECKING, Any

import numpy as np
from jax import Array

from jaxcomp.driving import placement, rowwise
from jaxcomp.driving.divergence import DivergenceWarning
from jaxcomp.planning.data import check_columns
from jaxcomp.planning.plan import make_plan
from jaxcomp.rules.base import Rule
from jaxcomp.state import State
from jaxcomp.training import cells, single

if TYPE_CHECKING:
    import xarray


@dataclasses.dataclass
class Run:
    """A trained model, and how it got there.

    Attributes:
        rule: The rule, with its settings.
        state: The final state. If the run overflowed, it is the state at the checkpoint before.
        start: The state before the first update.
        labels: `[units]`, each unit's label in the type that y had, or None.
        diverged: Whether a unit went ten times further out than the data or the start.
        seed: The seed of the start and of the order of samples.
        sampling: "shuffle", "independent", or "given" for an explicit order.
        rows: The number of training rows.
        checkpoints: The steps at which the whole plan is measured.
        measured: The curves at each checkpoint reached and their `step`, or a function that
            works them out. Read `history` instead.
        columns: The features' names, if X was a DataFrame. Later ones must keep their order.
        won: A map's `cells`, or a function that works them out, or None.
        moments: For an estimator's run, those of its training rows before and after rescaling.
    """

    rule: Rule
    state: State
    start: State
    labels: np.ndarray | None
    diverged: bool
    seed: int
    sampling: str
    rows: int
    checkpoints: list[int]
    measured: Any = dataclasses.field(repr=False)
    columns: tuple[str, ...] | None = None
    won: Any = dataclasses.field(default=None, repr=False)
    moments: Any = dataclasses.field(default=None, repr=False)

    def predict(self, X: Any) -> np.ndarray:
        """For `[rows, features]` data: labels, winning units, or a Hebbian rule's outputs."""
        if self.diverged:
            warnings.warn("predicting with a run that diverged", DivergenceWarning, stacklevel=2)
        check_columns(X, self.columns)
        answers = rowwise.apply(_respond, self.rule, self.state, X)
        return answers if self.labels is None else self.labels[answers]

    def curves(self) -> dict[str, np.ndarray]:
        """`history` as plain arrays."""
        self.cells()  # Once both are worked out, the training rows can be freed.
        if callable(self.measured):
            self.measured = self.measured()
        return self.measured

    def cells(self) -> cells.Cells | None:
        """For a map, how many training rows each unit wins, and their means."""
        if callable(self.won):
            self.won = self.won()
        return self.won

    @property
    def history(self) -> "xarray.Dataset":
        """The curves by `step`. They are measured when first asked for, from the kept weights."""
        import xarray  # Slow to import, and many programs never need it.

        axes = "step", "unit", "feature"
        return xarray.Dataset({name: (axes[: v.ndim], v) for name, v in self.curves().items()})

    def resume(
        self,
        X: Any,
        y: Any = None,
        *,
        stop: int | None = None,
        valid: Any = None,
        order: Any = None,
        progress: bool = True,
    ) -> "Run":
        """Carry a stopped run on, to `stop` or to its planned end, given the same data again."""
        step, steps = int(self.state.step), int(self.state.horizon)
        if self.diverged or step >= steps:
            why = "diverged" if self.diverged else f"has made all its {steps} steps"
            raise ValueError(f"this run {why}; begin a new one with train(..., start=run.state)")
        if (order is not None) != (self.sampling == "given"):
            raise ValueError("pass order to resume exactly when the run was given one")
        if valid is None and any(name.startswith("train_") for name in self.curves()):
            raise ValueError("this run's curves are on held-out rows, so pass valid again")
        check_columns(X, self.columns)
        plan = make_plan(
            self.rule,
            X,
            y,
            units=None,
            steps=steps,
            seeds=[self.seed],
            valid=valid,
            start=self.start,
            order=order,
            sampling=self.sampling if order is None else "shuffle",
            missing=None,
            checkpoints=self.checkpoints,
        )
        if plan.data.given != self.rows:
            raise ValueError(f"this run trained on {self.rows} rows, but X has {plan.data.given}")
        trajectory = "trajectory" in self.curves()
        with placement.for_training(plan, "auto", X, scorings=0):
            outcome = single.carry_out(plan, stop, "auto", progress, self.state)
        return dataclasses.replace(
            self,
            state=outcome.state,
            diverged=outcome.diverged,
            measured=functools.partial(outcome.curves, trajectory, self.curves()),
            won=cells.deferred(plan, outcome.state),
        )

    def __getstate__(self) -> dict[str, Any]:
        return {"measured": self.curves()} | vars(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(vars(Run(**state)))  # An earlier release's pickle has fewer fields.


def _respond(rule: Rule, state: State, X: Array) -> Array:
    return rule.respond(state, X)
