"""Training one run."""

import functools
from collections.abc import Iterable
from typing import Any

from jaxcomp.driving import placement
from jaxcomp.planning.study import Request, make_study
from jaxcomp.rules.base import Rule
from jaxcomp.training import cells, scores, single
from jaxcomp.training.run import Run, digest_of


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
    standardize: bool = False,
    sample_weight: Any = None,
    class_weight: Any = None,
    layers: Any = None,
    layer_weights: Any = None,
    checkpoints: int | Iterable[int] = 10,
    trajectory: bool = False,
    stop: int | None = None,
    progress: bool = True,
    engine: str = "auto",
) -> Run:
    """Train one run, a sample at a time.

    Args:
        rule: A rule with its settings, such as `LVQ1()`.
        X: `[rows, features]`, or a sampler `key -> (x, label)` for endless synthetic data. A
            DataFrame may have columns of the type "category", or of yes and no.
        y: `[rows]` labels, strings or numbers, for a supervised rule.
        units: How many units. For a supervised rule it may map each label to its count.
        steps: How many updates. By default, a length that suits the rule and the data.
        seed: The seed of the start and of the order of samples.
        valid: `(X, y)`, held-out rows on which to measure the curves.
        start: "samples", "kmeans", "kmeans++", "uniform", "sphere", "pca", a state, `[units,
            features]` weights, or a rule to run first. A state or a rule gives its weights, labels
            and learned metric; schedules begin afresh.
        order: `[steps]`, the row to show at each step.
        sampling: "shuffle" for shuffled epochs, or "independent" for draws with replacement.
        missing: "ignore" leaves NaN cells out of distances and updates. Otherwise they are refused.
        standardize: Whether to center each feature and scale it to variance 1, by the training
            rows. The weights and curves are then in those units, and `predict` takes raw rows.
        sample_weight: `[rows]`, how much each row counts. Rows are shown in proportion to their
            weights, which also apply to the start, any scaling, batch passes and the curves.
        class_weight: A further weight for each label in a mapping, or "balanced" to give all
            classes the same total.
        layers: Lists of columns, by name or by number from 0, in a list or a dict. Each layer is
            scaled to have its share of the variance, and so of the distance, however many columns
            it has. Any other columns make one more layer, of weight 1.
        layer_weights: Those shares, in a list or a dict. By default they are equal.
        checkpoints: How many evenly spaced times to measure the curves, or a list of steps.
        trajectory: Whether the history also holds the weights at each checkpoint.
        stop: Stop after this many of the steps. `Run.resume` makes the rest.
        progress: Whether long work shows a progress bar.
        engine: The loop to use, for tests and benchmarks. All give one answer, up to rounding.

    Warns:
        DivergenceWarning: If the run diverged.

    Examples:
        >>> run = jc.train(jc.LVQ3(window=0.2), X, y, units=9, steps=2000)
        >>> run.predict(X[::50]).tolist()
        [0, 1, 2]
    """
    if not isinstance(rule, Rule):
        raise TypeError(f"rule must be a rule such as jaxcomp.LVQ1(), not {rule!r}")
    request = Request(
        rule,
        X,
        y,
        seeds=[seed],
        checkpoints=checkpoints,
        units=units,
        steps=steps,
        start=start,
        order=order,
        valid=valid,
        sampling=sampling,
        missing=missing,
        standardize=standardize,
        sample_weight=sample_weight,
        class_weight=class_weight,
        layers=layers,
        layer_weights=layer_weights,
    )
    (plan,) = make_study(request).plans
    with placement.for_training([plan], engine, X, scored=False):
        outcome = single.carry_out(plan, stop, engine, progress)
    offset, scale = plan.pools.scalings[0] if plan.pools.rescales else (None, None)
    return Run(
        rule=outcome.plan.settings.rule,
        state=outcome.state,
        start=outcome.start,
        labels=outcome.labels,
        diverged=outcome.diverged,
        seed=plan.seeds[0],
        sampling=plan.sampling if plan.order is None else "given",
        rows=plan.data.given,
        checkpoints=plan.checkpoints,
        measured=functools.partial(outcome.curves, trajectory),
        columns=plan.data.columns,
        offset=offset,
        scale=scale,
        digest=digest_of(plan) if (stop or plan.steps) < plan.steps else None,
        won=cells.deferred(plan, outcome.state),
        calibration=scores.deferred(plan, outcome.state),
        categories=plan.data.categories,
        empty_rows=0 if plan.data.empty is None else int(plan.data.empty[: plan.data.given].sum()),
    )
