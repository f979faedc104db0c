"""One run: training it, using it and carrying it on."""

import dataclasses
import functools
import warnings
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import jax
import numpy as np
from jax import Array

from jaxcomp import checks, divergence, driver, placement, rowwise, tiles
from jaxcomp.curves import Curves
from jaxcomp.data import check_columns
from jaxcomp.divergence import DivergenceWarning
from jaxcomp.feeding import Feeder
from jaxcomp.plan import Plan, make_plan
from jaxcomp.progress import progress_bar
from jaxcomp.rules.base import Rule
from jaxcomp.state import State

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

    def predict(self, X: Any) -> np.ndarray:
        """For `[rows, features]` data: labels, winning units, or a Hebbian rule's outputs."""
        if self.diverged:
            warnings.warn("predicting with a run that diverged", DivergenceWarning, stacklevel=2)
        check_columns(X, self.columns)
        answers = rowwise.apply(_respond, self.rule, self.state, X)
        return answers if self.labels is None else self.labels[answers]

    def curves(self) -> dict[str, np.ndarray]:
        """`history` as plain arrays."""
        if callable(self.measured):
            self.measured = self.measured()
        return self.measured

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
        with placement.for_training(plan, "auto", X, scorings=0):
            return _run(plan, stop, "trajectory" in self.curves(), progress, "auto", earlier=self)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"measured": self.curves()}


def _respond(rule: Rule, state: State, X: Array) -> Array:
    return rule.respond(state, X)


def train(
    rule: Rule,
    X: Any,
    y: Any = None,
    *,
    units: Any = None,
    steps: int | None = None,
    seed: int = 0,
    valid: Any = None,
    start: Any = None,
    order: Any = None,
    sampling: str = "shuffle",
    missing: str | None = None,
    checkpoints: int | Iterable[int] = 10,
    trajectory: bool = False,
    stop: int | None = None,
    progress: bool = True,
    engine: str = "auto",
) -> Run:
    """Train one run, a sample at a time.

    Args:
        rule: A rule with its settings, such as `LVQ1()`.
        X: `[rows, features]`, or a sampler `key -> (x, label)` for endless synthetic data.
        y: `[rows]` labels, strings or numbers, for a supervised rule.
        units: How many units. For a supervised rule it may map each label to its count.
        steps: How many updates. By default, a length that suits the rule and the data.
        seed: The seed of the start and of the order of samples.
        valid: `(X, y)`, held-out rows on which to measure the curves.
        start: "samples", "kmeans", "uniform", "sphere", "pca", a state, or `[units, features]`
            weights. A state gives its weights, labels and learned metric; schedules begin afresh.
        order: `[steps]`, the row to show at each step.
        sampling: "shuffle" for shuffled epochs, or "independent" for draws with replacement.
        missing: "ignore" leaves NaN cells out of distances and updates. Otherwise they are refused.
        checkpoints: How many evenly spaced times to measure the curves, or a list of steps.
        trajectory: Whether the history also holds the weights at each checkpoint.
        stop: Stop after this many of the steps. `Run.resume` makes the rest.
        progress: Whether long work shows a progress bar.
        engine: The loop to use, for tests and benchmarks. All give one answer, up to rounding.

    Warns:
        DivergenceWarning: If the run diverged.
    """
    plan = make_plan(
        rule,
        X,
        y,
        units=units,
        steps=steps,
        seeds=[seed],
        valid=valid,
        start=start,
        order=order,
        sampling=sampling,
        missing=missing,
        checkpoints=checkpoints,
    )
    with placement.for_training(plan, engine, X, scorings=0):
        return _run(plan, stop, trajectory, progress, engine)


def _run(
    plan: Plan,
    stop: int | None,
    trajectory: bool,
    progress: bool,
    engine: str,
    earlier: Run | None = None,
) -> Run:
    begin = 0 if earlier is None else int(earlier.state.step)
    stop = plan.steps if stop is None else checks.count("stop", stop, least=begin + 1)
    if stop > plan.steps:
        raise ValueError(f"stop is {stop}, but the run has only {plan.steps} steps")
    due = [step for step in plan.checkpoints if step < stop and (step > begin or earlier is None)]
    size = 2 * len(due) * plan.units * plan.data.X.shape[1] * plan.data.X.dtype.itemsize
    checks.fits_in_memory(f"the weights at {len(due):,} checkpoints", size, "use fewer checkpoints")

    (tile,) = tiles.cut(plan, engine)
    feeder = Feeder(plan, tile)
    first, resumed = driver.first_states(feeder), None
    if earlier is not None:
        unlabelled = jax.tree.map(
            lambda a: a[None], jax.device_get(earlier.state.with_labels(None))
        )
        resumed = unlabelled.replace(codes=first.codes)
        # The run may have been stopped in the other precision.
        resumed = jax.tree.map(lambda leaf, like: leaf.astype(like.dtype), resumed, first)
    with progress_bar(stop - begin, progress) as bar:
        reached = list(driver.drive(feeder, first, [*due, stop], bar.update, resumed))
    last, first = jax.device_get((reached[-1].health, first))
    if last.diverged[0]:
        warnings.warn(_divergence(plan, reached), DivergenceWarning, stacklevel=3)

    labels = None if first.codes is None else plan.data.classes[first.codes[0]]

    def only_run(states: State) -> State:
        one = jax.tree.map(lambda leaf: leaf[0], states)
        return jax.device_put(one).with_labels(labels)

    return Run(
        rule=plan.settings.rule,
        state=only_run(last.states),
        start=only_run(first),
        labels=labels,
        diverged=bool(last.diverged[0]),
        seed=plan.seeds[0],
        sampling=plan.sampling if plan.order is None else "given",
        rows=plan.data.given,
        checkpoints=plan.checkpoints,
        measured=functools.partial(
            _history, jax.default_device.value, plan, tile, reached, trajectory, earlier
        ),
        columns=plan.data.columns if earlier is None else earlier.columns,
    )


def _history(
    device: Any,
    plan: Plan,
    tile: tiles.Tile,
    reached: list[driver.Checkpoint],
    trajectory: bool,
    earlier: Run | None,
) -> dict[str, np.ndarray]:
    # The precision and the device are those with which the run trained.
    with jax.enable_x64(plan.data.X.dtype == np.float64), jax.default_device(device):
        history = {name: one[0] for name, one in Curves(plan).measure(tile, reached).items()}
    history["step"] = np.array([checkpoint.step for checkpoint in reached])
    if trajectory:
        history["trajectory"] = np.concatenate([one.health.states.weights for one in reached])
    if earlier is None:
        return history
    before = earlier.curves()
    return {n: np.concatenate([before[n], v]) for n, v in history.items() if n in before}


def _divergence(plan: Plan, reached: list[driver.Checkpoint]) -> str:
    step = next(checkpoint.step for checkpoint in reached if checkpoint.health.diverged[0])
    last = reached[-1].health
    what = (
        f"its weights overflowed, and those of step {int(last.states.step[0]):,} are kept"
        if last.overflowed[0]
        else f"a unit went over {divergence.LIMIT:g} times further out than the data or the start"
    )
    name = type(plan.settings.rule).__name__
    return f"{name} diverged by step {step:,}: {what}. Lower the learning rate or use fewer steps."
