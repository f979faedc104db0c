"""A classifier that chooses its own rule, size and rate."""

from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np

from jaxcomp.analysis.choosing import best_rule
from jaxcomp.analysis.ranking import ranking
from jaxcomp.core import checks
from jaxcomp.core.large_tables import Rescaled
from jaxcomp.estimators.base import Seed
from jaxcomp.estimators.classifier import NearestPrototype
from jaxcomp.planning import categories
from jaxcomp.planning.folds import dealt
from jaxcomp.rules.base import Rule
from jaxcomp.rules.glvq import GMLVQ
from jaxcomp.rules.lgmlvq import LGMLVQ
from jaxcomp.rules.rslvq import RSLVQ
from jaxcomp.schedules import linear
from jaxcomp.training import Run
from jaxcomp.training.sweep import sweep
from jaxcomp.training.train import train

_SCORINGS = "accuracy", "balanced_accuracy", "auc"
_FEWEST_STEPS, _MOST_STEPS = 15_000, 100_000
#: On fewer rows than this, one deal into folds is too noisy to choose by, so there are two.
_FEW_ROWS = 600
#: The default metrics hold at most this many numbers in all, which bounds the time of a step.
_METRIC_VALUES, _LOCAL_VALUES, _LEAST_RANK = 8192, 50_000, 8


class LVQClassifierCV(NearestPrototype):
    """LVQ whose rule, number of prototypes and rate are chosen by cross-validation.

    One sweep on the training rows tries every combination, and the best is then fitted on them all.

    Args:
        rules: Supervised rules, or their names. By default "gmlvq", "lgmlvq" and "rslvq". On wide
            tables the first two get a lower rank, and "lgmlvq" may be left out.
        prototypes_per_class: The average numbers to try. No total exceeds half the rows.
        rates: The rates to try, each of which falls linearly to 0.
        cv: A number of folds, a splitter, or `(train, test)` pairs. A number is stratified, and is
            dealt twice on under 600 rows.
        scoring: "accuracy", "balanced_accuracy" or "auc", by the rows' weights.
        steps: How many updates. By default 10 for each row, from 15,000 to 100,000.
        standardize: Whether to give each feature a variance of 1, from the training rows.
        class_weight: As for `LVQClassifier`.
        missing: As for `LVQClassifier`.
        random_state: As for `LVQClassifier`.
        verbose: As for `LVQClassifier`.

    Attributes:
        best_params_: The chosen `rule` and `n_prototypes`, and `steps`, for `LVQClassifier`.
        best_score_: Its mean on the held-out folds. It was picked for being high, so it flatters.
        cv_results_: The columns of `jc.ranking`, best first, to make a DataFrame of.

    Examples:
        >>> model = jc.estimators.LVQClassifierCV(rules=["glvq"], steps=200, random_state=0)
        >>> model.fit(X, y).best_params_["n_prototypes"] in (3, 12, 48)
        True
    """

    def __init__(
        self,
        *,
        rules: Sequence[Rule | str] | None = None,
        prototypes_per_class: Sequence[int] = (1, 4, 16),
        rates: Sequence[float] = (0.3, 0.03),
        cv: Any = 5,
        scoring: str = "accuracy",
        steps: int | None = None,
        standardize: bool = True,
        class_weight: Mapping[Any, float] | str | None = None,
        missing: str = "refuse",
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.rules = rules
        self.prototypes_per_class = prototypes_per_class
        self.rates = rates
        self.cv = cv
        self.scoring = scoring
        self.steps = steps
        self.standardize = standardize
        self.class_weight = class_weight
        self.missing = missing
        self.random_state = random_state
        self.verbose = verbose

    def _weights(self, sample_weight: Any, y: Any, empty: np.ndarray) -> np.ndarray | None:
        weight = super()._weights(sample_weight, y, empty)
        if weight is not None and not weight.all() and isinstance(self.cv, list | tuple):
            raise ValueError(
                "cv lists rows by number, so leave out any with no weight or no values"
            )
        return weight

    def _make_rule(self, rows: np.ndarray, y: Any) -> Rule:
        """The rule that decides the scaling: rows are centered only if that suits every one."""
        checks.choice("scoring", self.scoring, _SCORINGS)
        for name in ("rules", "prototypes_per_class", "rates"):
            given = getattr(self, name)
            if (given is not None or name != "rules") and not (np.ndim(given) == 1 and len(given)):
                raise ValueError(f"{name} must be a list of one or more, not {given!r}")
        return min(self._candidates(rows.shape[1], 1), key=self._centers)

    def _candidates(self, features: int, units: int) -> list[Rule]:
        rules: list[Any] = [] if self.rules is None else list(self.rules)
        if self.rules is None:
            rank = max(_METRIC_VALUES // features, _LEAST_RANK)
            rules = [GMLVQ(rank=None if rank >= features else rank), RSLVQ()]
            if (rank := _LOCAL_VALUES // (units * features)) >= min(features, _LEAST_RANK):
                rules.insert(1, LGMLVQ(rank=None if rank >= features else rank))
        return [self._prototype_rule(self._named(rule), supervised=True) for rule in rules]

    def _trained(self, rule: Rule, scaled: Rescaled, y: Any, **options: Any) -> Run:
        classes, codes = np.unique(y, return_inverse=True)
        counts = (checks.count("prototypes_per_class", n) for n in self.prototypes_per_class)
        units = sorted({max(len(classes), min(n * len(classes), len(y) // 2)) for n in counts})
        if options["steps"] is None:
            options["steps"] = int(np.clip(10 * len(y), _FEWEST_STEPS, _MOST_STEPS))
        results = sweep(
            self._candidates(scaled.shape[1], units[-1]),
            self._unscaled(scaled.rows, rule),
            y,
            standardize=self.standardize and self._centers(rule),
            over={"units": units, "rate": {rate: linear(rate) for rate in self.rates}},
            folds=self._folds(codes),
            seeds=[options["seed"]],
            checkpoints=1,
            curves=[self.scoring],
            **{name: value for name, value in options.items() if name != "seed"},
        )
        table, rule = ranking(results, self.scoring), best_rule(results, self.scoring)
        self.cv_results_ = {name: np.array(table[name].tolist()) for name in table}
        self.best_score_, chosen = float(table["mean"][0]), int(table["units"][0])
        self.best_params_ = {"rule": rule, "n_prototypes": chosen, "steps": options["steps"]}
        return train(rule, scaled, y, units=chosen, **options)

    def _unscaled(self, rows: np.ndarray, rule: Rule) -> Any:
        """The rows for the sweep, which standardizes each fold by its own training rows."""
        if not (self.standardize and self._centers(rule)):
            return self._rescaled(rows)
        if not hasattr(self, "categories_"):
            return rows
        return categories.collapsed(rows, self._features, self.categories_)

    def _folds(self, codes: np.ndarray) -> Any:
        """`cv` as `sweep` takes it. The only row of a class is never held out."""
        if not isinstance(self.cv, Integral):
            return self.cv
        count, spare = checks.count("cv", self.cv, least=2), np.bincount(codes)[codes] > 1
        if not spare.any():
            raise ValueError(
                f"no class has two of the {len(codes)} sample(s), so none can be held out"
            )
        deals = [
            dealt(len(codes), count, codes, seed) for seed in range(1 + (len(codes) < _FEW_ROWS))
        ]
        tests = [spare & (deal == fold) for deal in deals for fold in range(min(count, len(codes)))]
        return [(~test, test) for test in tests if test.any()]
