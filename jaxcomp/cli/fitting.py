"""From the options of `jaxcomp fit` to a trained model, on all the rows or on folds of them."""

import dataclasses
import warnings
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier, is_regressor

import jaxcomp
from jaxcomp import estimators, schedules
from jaxcomp.cli import choices, inputs
from jaxcomp.cli.models import Model
from jaxcomp.driving import workers
from jaxcomp.estimators.base import Estimator
from jaxcomp.io.tables.reading import Table
from jaxcomp.planning.folds import dealt
from jaxcomp.rules.base import Rule
from jaxcomp.training import Run

_SETTINGS = {"window": "lvq21 and lvq3", "regularization": "gmlvq and lgmlvq"}


def estimator(
    kind: str, name: str | None, given: dict[str, Any], table: Table, predicts: bool
) -> Estimator:
    """The estimator of this kind and rule. If it `predicts`, it learns the table's y."""
    units, tuned = given.get("units"), given.keys() & {"rate", "shape", "start", *_SETTINGS}
    if tuned and name is None:
        raise ValueError(f"--{min(tuned)} needs a --rule, such as lvq3")
    if name == "auto":
        return estimators.LVQClassifierCV()
    if kind != "map":
        rule = _tuned(choices.KINDS[kind][str(name)](), given) if tuned else name
        if kind == "projection":
            return estimators.HebbianPCA(units or 1, rule=rule)
        plain = estimators.LVQClassifier if kind == "classifier" else estimators.VectorQuantizer
        return plain(units, rule=rule)
    blank: Any = estimators.SelfOrganizingMap(n_clusters=given.get("clusters"))
    if predicts:
        blank = (
            estimators.MapRegressor() if table.source["measured"] else estimators.MapClassifier()
        )
    blank.set_params(**inputs.layers(given.get("layer", ()), table))
    rows, columns = choices.sides(given["map"]) if "map" in given else (None, None)
    lattice = {"topology": given.get("topology", "hexagonal"), "toroidal": "toroidal" in given}
    sized = clone(blank).set_params(rows=rows, columns=columns, rule=name, **lattice)
    if not tuned:
        return sized
    grid = sized._grid(len(table.X))
    return blank.set_params(rule=_tuned(choices.KINDS[kind][str(name)](grid), given))


def _tuned(rule: Rule, given: dict[str, Any]) -> Rule:
    """The rule as a row of a sweep's ranking describes it."""
    if "shape" in given and "rate" not in given:
        raise ValueError("--shape needs a --rate at which to start")
    name = type(rule).__name__.lower()
    settings = {field: given[field] for field in _SETTINGS if field in given}
    for field in settings.keys() - rule.fields().keys():
        raise ValueError(f"{name} has no {field}; {_SETTINGS[field]} have one")
    if "rate" in given:
        if rule.rate_field() not in rule.fields():
            raise ValueError(f"{name} has no rate")
        shape = given.get("shape", "linear").lower()
        settings[rule.rate_field()] = schedules.named(shape, given["rate"])
    return rule.replace(**settings)


@dataclasses.dataclass
class Trainer:
    """An estimator, and the table and the options with which to fit it."""

    estimator: Estimator
    table: Table
    given: dict[str, Any]
    class_weight: Any

    def __post_init__(self) -> None:
        if self.class_weight is not None and not is_classifier(self.estimator):
            raise ValueError("--class-weight is for a classifier, or a map that learns the labels")
        if is_classifier(self.estimator):
            self.estimator.set_params(class_weight=self.class_weight)
            self.table.check_classes()

    @property
    def predicts(self) -> bool:
        """Whether the model learns the table's labels or targets."""
        return is_classifier(self.estimator) or is_regressor(self.estimator)

    def on_all_rows(self) -> Estimator | Run:
        """The model to save. It remembers what the file's columns were for."""
        with warnings.catch_warnings(action="error", category=jaxcomp.DivergenceWarning):
            try:
                trained = self._fitted(self.estimator, slice(None))
            except jaxcomp.DivergenceWarning as divergence:
                raise ValueError(f"{divergence} No model was saved.") from None
        (trained if isinstance(trained, Run) else trained.run_).source = self.table.source
        return trained

    def held_out(self, folds: int) -> np.ndarray:
        """`[rows]`, each row's answer from a model that was fitted without its fold."""
        y = np.asarray(self.table.y)
        codes = None if self.table.source["measured"] else np.unique(y, return_inverse=True)[1]
        fold_of_row, answers = dealt(len(y), folds, codes), np.empty(len(y), object)

        def work(fold: int, stop: object) -> np.ndarray:
            quiet = clone(self.estimator).set_params(verbose=False)
            model = Model.of(self._fitted(quiet, fold_of_row != fold))
            return model.predict(self.table.X[fold_of_row == fold])

        with warnings.catch_warnings(action="ignore", category=jaxcomp.DivergenceWarning):
            for fold, found in workers.run_all(work, range(min(folds, len(y)))):
                answers[fold_of_row == fold] = found
        return answers

    def _fitted(self, estimator: Estimator, rows: Any) -> Estimator | Run:
        """The fitted estimator or, with `--start`, which estimators do not take, a run."""
        X = inputs.rows_of(self.table)[rows]
        y, weight = (v if v is None else v[rows] for v in (self.table.y, self.table.weight))
        if "start" not in self.given:
            return estimator.fit(X, y, weight)
        chosen = estimator.get_params()
        passed = "steps", "standardize", "missing", "class_weight", "layers", "layer_weights"
        return jaxcomp.train(
            chosen["rule"],
            X,
            y,
            units=self.given.get("units"),
            start=choices.start(self.given["start"]),
            seed=chosen["random_state"],
            sample_weight=weight,
            progress=chosen["verbose"],
            **{name: chosen[name] for name in passed if name in chosen},
        )
