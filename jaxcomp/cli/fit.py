"""`jaxcomp fit`: from a table to a saved model."""

import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Group, Parameter, validators

from jaxcomp.cli import inputs, outputs

if TYPE_CHECKING:
    from jaxcomp.cli.models import Model
    from jaxcomp.estimators.base import Estimator
    from jaxcomp.io.tables.reading import Table
    from jaxcomp.rules.base import Rule
    from jaxcomp.training import Run

_CLASSIFIER = Parameter(group=Group("Classifiers", sort_key=2))
_MAP = Parameter(group=Group("Maps", sort_key=3), negative=(), show_default=False)
_COUNT = Parameter(validator=validators.Number(gte=1))

#: Each kind of model, and the options that it alone or only some kinds take.
_OPTIONS = {
    "classifier": ("units", "rate", "shape", "start", "window"),
    "codebook": ("units", "rate", "shape", "start"),
    "map": ("map", "topology", "toroidal", "clusters", "rate", "shape", "start"),
    "projection": ("units", "rate", "shape", "start"),
}


def fit(
    data: inputs.Data,
    /,
    *,
    out: Path | None = None,
    rule: str | None = None,
    units: Annotated[int | None, _COUNT] = None,
    steps: Annotated[int | None, _COUNT] = None,
    seed: Annotated[int, Parameter(validator=validators.Number(gte=0))] = 0,
    standardize: bool = True,
    rate: float | None = None,
    shape: str | None = None,
    start: str | None = None,
    window: Annotated[float | None, _CLASSIFIER] = None,
    map: Annotated[str | None, _MAP] = None,
    topology: Annotated[Literal["hexagonal", "rectangular"] | None, _MAP] = None,
    toroidal: Annotated[bool, _MAP] = False,
    clusters: Annotated[int | None, _MAP, _COUNT] = None,
    overwrite: outputs.Overwrite = False,
    reading: inputs.Reading = inputs.AS_IT_COMES,
) -> None:
    """Train a classifier, a map or a codebook, and save it.

    With labels it trains an LVQ classifier. Without them it trains a hexagonal map or, given
    `--units`, a codebook. `--rule` or any option of maps chooses otherwise.

    ```
    jaxcomp fit iris
    jaxcomp fit plants.csv --label species --drop id --out plants.jaxcomp
    jaxcomp fit survey.csv --missing ignore --map 8x12 --clusters 4
    jaxcomp fit colours.npy --units 16 --no-standardize
    ```

    Args:
        out: The model file. By default, `jaxcomp-output/NAME.jaxcomp` after DATA's name.
        rule: For a classifier, one of lvq1, olvq1, lvq21, lvq3, lfm, glvq, gmlvq and rslvq. For a
            codebook, wta, neuralgas or conscience. For a map, som or batchsom. For a projection
            on principal components, oja, sanger or ojasubspace.
        units: The number of prototypes in all, or of components.
        steps: The number of updates. By default it suits the rule and the data.
        seed: The seed of the start and of the order of samples.
        standardize: Scale each feature to unit variance. The model keeps the scaling.
        rate: The rate at which the schedule starts, as in the ranking of `jaxcomp sweep`.
        shape: The schedule: constant, linear (the default with `--rate`), exponential, cosine or
            inverse-time.
        start: One of kmeans, kmeans++, samples, uniform, sphere and pca, or a rule to train
            first, such as olvq1.
        window: The window width of lvq21 or lvq3, on plain distances.
        map: The size, as ROWSxCOLUMNS. By default it grows with the number of rows.
        topology: The lattice, hexagonal by default.
        toroidal: Join opposite edges.
        clusters: Group the units into this many clusters, which become the predictions.
    """
    out = out or outputs.ROOT / f"{Path(data).stem}.jaxcomp"
    outputs.check_file(out, read=[Path(data)])
    options = {"units": units, "rate": rate, "shape": shape, "window": window, "start": start}
    options |= {
        "map": map,
        "topology": topology,
        "toroidal": toroidal or None,
        "clusters": clusters,
    }
    given = {name: value for name, value in options.items() if value is not None}
    if start is not None and clusters is not None:
        raise ValueError("--clusters cannot be combined with --start")
    kinds = ["classifier", "codebook", "map"]
    if rule is not None:
        from jaxcomp.cli import choices

        rule, named = choices.named(rule, "--rule")
        kinds = [named]
    kind = _asked_for(kinds, f"--rule {rule}", given)
    table = inputs.read(data, reading, labeled=kind == "classifier")
    if kind is None:
        kind = "classifier" if table.y is not None else "codebook" if units else "map"
    elif kind != "classifier" and table.y is not None:
        outputs.say(f"note: a {kind} does not learn from labels, but jaxcomp plot can show them")

    import jaxcomp
    from jaxcomp.cli.models import Model

    estimator = _estimator(kind, rule, given, len(table.X)).set_params(
        steps=steps, standardize=standardize, random_state=seed, verbose=True
    )
    if reading.missing:
        if kind == "projection":
            raise ValueError(f"{rule} cannot leave gaps out; omit --missing")
        estimator.set_params(missing=reading.missing)
    with outputs.Folder(out.parent, overwrite) as folder:
        trained = _train(estimator, table, given, reading.missing)
        with folder.writing(out.name) as path:
            jaxcomp.save(path, trained)
    _report(Model.of(trained), table)


def _asked_for(kinds: list[str], reason: str, given: dict[str, Any]) -> str | None:
    """Which of the `kinds` that `reason` left suits the options, or None if labels must decide."""
    for option in given:
        kinds, before = [kind for kind in kinds if option in _OPTIONS[kind]], kinds
        if not kinds:
            raise ValueError(f"{reason} is for a {' or '.join(before)}, and --{option} is not")
        reason = reason if kinds == before else f"--{option}"
    return kinds[0] if len(kinds) == 1 else None


def _estimator(kind: str, name: str | None, given: dict[str, Any], rows: int) -> "Estimator":
    from jaxcomp import estimators
    from jaxcomp.cli import choices

    units, tuned = given.get("units"), given.keys() & {"rate", "shape", "window", "start"}
    if tuned and name is None:
        raise ValueError("--rate, --shape, --window and --start need a --rule, such as lvq3")
    if kind == "map":
        clusters = given.get("clusters")
        estimator = estimators.SelfOrganizingMap(
            *(choices.sides(given["map"]) if "map" in given else ()),
            topology=given.get("topology", "hexagonal"),
            toroidal="toroidal" in given,
            n_clusters=clusters,
            rule=name,
        )
        if not tuned:
            return estimator
        plain = choices.KINDS[kind][str(name)](estimator._grid(rows))
        return estimators.SelfOrganizingMap(n_clusters=clusters, rule=_tuned(plain, given))
    rule = _tuned(choices.KINDS[kind][str(name)](), given) if tuned else name
    if kind == "classifier":
        return estimators.LVQClassifier(units, rule=rule)
    if kind == "codebook":
        return estimators.VectorQuantizer(units, rule=rule)
    return estimators.HebbianPCA(units or 1, rule=rule)


def _tuned(rule: "Rule", given: dict[str, Any]) -> "Rule":
    """The rule as a row of a sweep's ranking describes it."""
    if "shape" in given and "rate" not in given:
        raise ValueError("--shape needs a --rate at which to start")

    from jaxcomp import schedules

    name = type(rule).__name__.lower()
    settings: dict[str, schedules.Schedule] = {}
    if "rate" in given:
        if rule.rate_field() not in rule.fields():
            raise ValueError(f"{name} has no rate")
        shape = given.get("shape", "linear").lower()
        settings[rule.rate_field()] = schedules.named(shape, given["rate"])
    if "window" in given:
        if not hasattr(rule, "window"):
            raise ValueError(f"{name} has no window; lvq21 and lvq3 have one")
        settings["window"] = given["window"]
    return rule.replace(**settings)


def _train(
    estimator: "Estimator", table: "Table", given: dict[str, Any], missing: str | None
) -> "Estimator | Run":
    """The fitted estimator or, since estimators choose their own start, with `--start` a run."""
    import pandas as pd

    import jaxcomp
    from jaxcomp.cli import choices

    X = pd.DataFrame(table.X, columns=table.features, copy=False) if table.named else table.X
    with warnings.catch_warnings(action="error", category=jaxcomp.DivergenceWarning):
        try:
            if "start" not in given:
                return estimator.fit(X, table.y)
            chosen = estimator.get_params()
            return jaxcomp.train(
                chosen["rule"],
                X,
                table.y,
                units=given.get("units"),
                steps=estimator.steps,
                start=choices.start(given["start"]),
                seed=chosen["random_state"],
                standardize=estimator.standardize,
                missing=missing,
            )
        except jaxcomp.DivergenceWarning as divergence:
            raise ValueError(f"{divergence} No model was saved.") from None


def _report(model: "Model", table: "Table") -> None:
    import numpy as np
    import pandas as pd

    from jaxcomp import metrics
    from jaxcomp.cli import accuracy

    print(f"{model}, after {int(model.run.state.step):,} steps")
    if not model.has_prototypes:
        weights = pd.DataFrame(np.asarray(model.run.state.weights), columns=model.features)
        print(f"\nWeights:\n{weights.to_string(max_rows=32, max_cols=10)}")
        return
    winners = metrics.winners(model, table.X)
    if model.run.labels is not None and table.y is not None:
        predicted = model.run.labels[winners]
        print(f"Accuracy on the training rows: {(predicted == table.y).mean():.2%}")
        print(accuracy.in_context(predicted, table.y))
    else:
        scaled = model.scaling is not None and (model.scaling[1] != 1).any()
        unit = " standard deviations" if scaled else ""
        print(f"Quantization error: {metrics.quantization_error(model, table.X):.4g}{unit}")
    if model.grid is not None and model.grid.units > 1:
        print(f"Topographic error: {metrics.topographic_error(model, table.X):.2%}")

    if model.clusters is None:
        title = "Prototypes, in the data's own units, each above the mean of the rows that it wins"
        counts, means = model.means(table.X, winners, len(model.weights))
        about = model.about() | {"rows": counts}
        first = pd.DataFrame(about).astype(str).assign(**{"": "weights"})
        second = pd.DataFrame("", first.index, first.columns).assign(**{"": "mean"})
        left = pd.concat([first, second]).sort_index(kind="stable").reset_index(drop=True)
        values = np.stack([model.weights, means], axis=1).reshape(len(left), -1)
    else:
        title = "Clusters, with the means of their rows"
        counts, values = model.means(table.X, model.clusters[winners], model.clusters.max() + 1)
        left = pd.DataFrame({"cluster": range(len(counts)), "rows": counts})
    shown = pd.concat([left, pd.DataFrame(values, columns=model.features)], axis=1)
    text = shown.to_string(
        index=False, max_rows=32, max_cols=10, na_rep="-", float_format="{:.6g}".format
    )
    print(f"\n{title}:\n{text}")
