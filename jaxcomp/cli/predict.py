"""`jaxcomp predict`: a saved model's answers for new rows."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from jaxcomp.cli import inputs, outputs

if TYPE_CHECKING:
    import numpy as np

    from jaxcomp.cli.models import Model
    from jaxcomp.io.tables.reading import Table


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

    The `prediction` column holds a class, a number, a cluster or a unit. Columns are matched to the
    model's by name, and others are left out. If the labels are there, it reports the accuracy.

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
    if table.y is not None and loaded.answers is not None and loaded.answers.ndim == 1:
        _report_accuracy(answers["prediction"], table, loaded)
    columns = outputs.distinct(table.kept, answers, "input_") | answers
    if out is None:
        outputs.write_csv(sys.stdout, columns)
    else:
        with outputs.Folder(out.parent, overwrite) as folder:
            folder.csv(out.name, columns)


def _answers(model: "Model", X: "np.ndarray", details: bool) -> "dict[str, np.ndarray]":
    import numpy as np

    from jaxcomp import metrics
    from jaxcomp.driving.rowwise import of_winners

    run = model.run
    if run.diverged:
        outputs.say("warning: predicting with a run that diverged")
    columns = outputs.numbered("prediction", model.predict(X))
    if details and model.has_prototypes:
        winners, places = metrics.winners(model, X), model.places(np.arange(len(model.weights)))
        columns |= {name: of_winners(values, winners) for name, values in places.items()}
        columns["distance"] = metrics.errors(model, X)
        scores = {label: of_winners(v, winners) for label, v in (model.shares or {}).items()}
        if run.labels is not None:
            scores = dict(zip(np.unique(run.labels), metrics.class_scores(model, X).T, strict=True))
        columns |= {f"score_{label}": score.astype(np.float32) for label, score in scores.items()}
    return columns


def _report_accuracy(predicted: "np.ndarray", table: "Table", model: "Model") -> None:
    import numpy as np

    from jaxcomp.cli import accuracy

    y, measured = np.asarray(table.y), model.measures
    y = y if measured else accuracy.as_known(y, np.unique(np.asarray(model.answers)))
    compared = accuracy.comparable(predicted, y, table.weight)
    if len(compared[0]) and measured == table.source["measured"]:
        name = "Root mean square error" if measured else "Accuracy"
        outputs.say(f"{name}: {accuracy.score(*compared, measured)}")
        outputs.say(accuracy.in_context(*compared, measured, advise=False))
