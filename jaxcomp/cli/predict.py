"""`jaxcomp predict`: a saved model's answers for new rows."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from jaxcomp.cli import inputs, outputs

if TYPE_CHECKING:
    import numpy as np

    from jaxcomp.cli.models import Model


def predict(
    model: inputs.ModelFile,
    data: inputs.Data,
    /,
    *,
    keep: Annotated[tuple[str, ...], Parameter(show_default=False)] = (),
    details: Annotated[bool, Parameter(negative=(), show_default=False)] = False,
    out: Path | None = None,
    overwrite: outputs.Overwrite = False,
    reading: inputs.Reading = inputs.AS_IT_COMES,
) -> None:
    """Apply a saved model to new rows, and print a CSV table with a row for each.

    The `prediction` column holds a class, a cluster or a unit's number. Columns are matched to
    the model's by name, and others are left out. Given labels, it also reports the accuracy.

    ```
    jaxcomp predict plants.jaxcomp new.csv > predictions.csv
    jaxcomp predict plants.jaxcomp test.csv --label species
    jaxcomp predict survey.jaxcomp new.csv --keep id --details --out placed.csv
    ```

    Args:
        keep: A column of DATA to copy into the table, such as an identifier. Repeat it for several.
        details: Add the winning unit, its place on a map, its distance, and any class scores.
        out: A file to write, in place of standard output.
    """
    if out is not None:
        outputs.check_file(out, read=[model, Path(data)])

    from jaxcomp.cli.models import Model

    loaded = Model.load(model, reading)
    table = loaded.read(data, reading, keep)
    answers = _answers(loaded, table.X, details)
    if table.y is not None and loaded.run.labels is not None:
        _report_accuracy(answers["prediction"], table.y)
    columns = outputs.distinct(table.kept, answers, "input_") | answers
    if out is None:
        outputs.write_csv(sys.stdout, columns)
    else:
        with outputs.Folder(out.parent, overwrite) as folder:
            folder.csv(out.name, columns)


def _answers(model: "Model", X: "np.ndarray", details: bool) -> "dict[str, np.ndarray]":
    import numpy as np

    from jaxcomp import metrics

    run, answers = model.run, model.run.predict(model.rows(X))
    if not model.has_prototypes:  # A Hebbian rule has an output for each unit.
        return {f"prediction_{k + 1}" if k else "prediction": y for k, y in enumerate(answers.T)}
    columns = {"prediction": answers if model.clusters is None else model.clusters[answers]}
    if details:
        columns |= model.places(metrics.winners(model, X))
        columns["distance"] = metrics.errors(model, X)
        if run.labels is not None:
            scores = zip(np.unique(run.labels), metrics.class_scores(model, X).T, strict=True)
            columns |= {f"score_{label}": score.astype(np.float32) for label, score in scores}
    return columns


def _report_accuracy(predicted: "np.ndarray", y: "np.ndarray") -> None:
    from jaxcomp.cli import accuracy

    if "U" in (predicted.dtype.kind, y.dtype.kind):
        predicted, y = predicted.astype(str), y.astype(str)
    right = predicted == y
    outputs.say(f"Accuracy: {right.mean():.2%} ({right.sum():,} of {len(right):,})")
    outputs.say(accuracy.in_context(predicted, y))
