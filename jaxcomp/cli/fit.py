"""`jaxcomp fit`: from a table to a saved model."""

from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Group, Parameter, validators

from jaxcomp.cli import inputs, outputs

_CLASSIFIER = Parameter(group=Group("Classifiers", sort_key=2))
_MAP = Parameter(group=Group("Maps", sort_key=3), negative=(), show_default=False)
_COUNT = Parameter(validator=validators.Number(gte=1))

#: Each kind of model, and the options that it alone or only some kinds take.
_OPTIONS = {
    "classifier": ("units", "rate", "shape", "start", "window", "regularization"),
    "codebook": ("units", "rate", "shape", "start"),
    "map": ("map", "topology", "toroidal", "clusters", "layer", "rate", "shape", "start"),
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
    folds: Annotated[int, Parameter(validator=validators.Number(gte=0))] = 5,
    class_weight: Annotated[inputs.ClassWeight, _CLASSIFIER] = (),
    window: Annotated[float | None, _CLASSIFIER] = None,
    regularization: Annotated[float | None, _CLASSIFIER] = None,
    map: Annotated[str | None, _MAP] = None,
    topology: Annotated[Literal["hexagonal", "rectangular"] | None, _MAP] = None,
    toroidal: Annotated[bool, _MAP] = False,
    clusters: Annotated[int | None, _MAP, _COUNT] = None,
    layer: Annotated[inputs.Layers, _MAP] = (),
    overwrite: outputs.Overwrite = False,
    reading: inputs.Reading = inputs.AS_IT_COMES,
) -> None:
    """Train a classifier, a map or a codebook, and save it.

    With labels it trains an LVQ classifier. Without them it trains a hexagonal map or, given
    `--units`, a codebook. `--rule` or any option of maps chooses otherwise. A map learns any labels
    or `--target` too, and then predicts them, unless it has `--clusters`.

    ```
    jaxcomp fit iris
    jaxcomp fit plants.csv --label species --drop id --out plants.jaxcomp
    jaxcomp fit patients.xlsx --label outcome --rule auto --class-weight balanced
    jaxcomp fit survey.csv --missing ignore --map 8x12 --clusters 4
    jaxcomp fit colours.npy --units 16 --no-standardize
    ```

    Args:
        out: The model file. By default, `jaxcomp-output/NAME.jaxcomp` after DATA's name.
        rule: For a classifier, one of lvq1, olvq1, lvq21, lvq3, lfm, glvq, gmlvq, lgmlvq and
            rslvq, or auto to choose by cross-validation. For a codebook, wta, neuralgas or
            conscience. For a map, som or batchsom. For a projection on principal components, oja,
            sanger or ojasubspace.
        units: The number of prototypes in all, or of components.
        steps: The number of updates. By default it suits the rule and the data.
        seed: The seed of the start and of the order of samples.
        standardize: Scale each feature to unit variance. The model keeps the scaling.
        rate: The rate at which the schedule starts, as in the ranking of `jaxcomp sweep`.
        shape: The schedule: constant, linear (the default with `--rate`), exponential, cosine or
            inverse-time.
        start: One of kmeans, kmeans++, samples, uniform, sphere and pca, or a rule to train
            first, such as olvq1.
        folds: How many folds give the cross-validated score. With 0 there is none.
        window: The window width of lvq21 or lvq3, on plain distances.
        regularization: The strength of the penalty that keeps gmlvq's or lgmlvq's metric broad.
        map: The size, as ROWSxCOLUMNS. By default it grows with the number of rows.
        topology: The lattice, hexagonal by default.
        toroidal: Join opposite edges.
        clusters: Group the units into this many clusters, which become the predictions.
    """
    out = out or outputs.ROOT / f"{Path(data).stem}.jaxcomp"
    outputs.check_file(out, read=[Path(data)])
    options: dict[str, Any] = {
        "units": units,
        "rate": rate,
        "shape": shape,
        "window": window,
        "start": start,
    }
    options |= {
        "map": map,
        "topology": topology,
        "toroidal": toroidal or None,
        "clusters": clusters,
        "layer": layer or None,
        "regularization": regularization,
    }
    given = {name: value for name, value in options.items() if value is not None}
    if start is not None and clusters is not None:
        raise ValueError("--clusters cannot be combined with --start")
    kinds = ["classifier", "codebook", "map"]
    if folds == 1:
        raise ValueError("--folds must be 0, or at least 2")
    if rule is not None and rule.lower() == "auto":
        if chosen := [*given, *["steps"] * (steps is not None)]:
            raise ValueError(f"--rule auto makes its own choices, so leave --{chosen[0]} out")
        rule, kinds = "auto", ["classifier"]
    elif rule is not None:
        from jaxcomp.cli import choices

        rule, named = choices.named(rule, "--rule")
        kinds = [named]
    kind = _asked_for(kinds, f"--rule {rule}", given)
    if reading.target is not None and (kind not in (None, "map") or units or clusters):
        raise ValueError("--target is for a map without --clusters, which predicts a number")
    table = inputs.read(data, reading, labeled=kind == "classifier")
    if kind is None and table.y is not None and reading.target is None:
        kind = "classifier"
    kind = kind or ("codebook" if units else "map")
    predicts = table.y is not None and kind in ("classifier", "map") and clusters is None
    if predicts and kind == "map" and start is not None:
        raise ValueError(
            f"a map that learns {table.label!r} takes no --start; --drop it to use one"
        )
    if table.y is not None and not predicts:
        outputs.say(f"note: a {kind} does not learn from labels, but jaxcomp plot can show them")

    import jaxcomp
    from jaxcomp.cli import fit_report, fitting

    estimator = fitting.estimator(kind, rule, given, table, predicts)
    settings = {"standardize": standardize, "random_state": seed, "verbose": True}
    estimator.set_params(**settings, **{"steps": steps} if steps else {})
    if reading.missing:
        if kind == "projection":
            raise ValueError(f"{rule} cannot leave gaps out; omit --missing")
        estimator.set_params(missing=reading.missing)
    trainer = fitting.Trainer(estimator, table, given, inputs.class_weights(class_weight, table))
    with outputs.Folder(out.parent, overwrite) as folder:
        trained = trainer.on_all_rows()
        with folder.writing(out.name) as path:
            jaxcomp.save(path, trained)
        for name, columns in fit_report.report(trained, trainer, folds):
            if (path := out.with_name(f"{out.stem}.{name}.csv")).resolve() != Path(data).resolve():
                folder.csv(path.name, columns)


def _asked_for(kinds: list[str], reason: str, given: dict[str, Any]) -> str | None:
    """Which of the `kinds` that `reason` left suits the options, or None if labels must decide."""
    for option in given:
        kinds, before = [kind for kind in kinds if option in _OPTIONS[kind]], kinds
        if not kinds:
            raise ValueError(f"{reason} is for a {' or '.join(before)}, and --{option} is not")
        reason = reason if kinds == before else f"--{option}"
    return kinds[0] if len(kinds) == 1 else None
