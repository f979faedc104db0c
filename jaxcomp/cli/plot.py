"""`jaxcomp plot`: pictures of a saved model."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from jaxcomp.cli import inputs, outputs


def plot(
    model: inputs.ModelFile,
    data: Annotated[
        str | None, Parameter(help="Rows to draw on the model, as a file or a built-in name.")
    ] = None,
    /,
    *,
    out: Path | None = None,
    format: Literal["png", "pdf", "svg"] = "png",
    overwrite: outputs.Overwrite = False,
    reading: inputs.Reading = inputs.AS_IT_COMES,
) -> None:
    """Draw a saved model, and list its prototypes in the data's own units.

    Every model gets its learning curves and its prototypes, and a map gets its U-matrix and any
    clusters. DATA adds a map's hits and labels, or the regions of a model with two features.

    ```
    jaxcomp plot plants.jaxcomp
    jaxcomp plot survey.jaxcomp survey.csv --label region --format pdf --out figures
    ```

    Args:
        out: The folder for the figures. By default, `jaxcomp-output/NAME-plots` after MODEL's name.
        format: The figures' file format.
    """
    if data is None and reading != inputs.AS_IT_COMES:
        raise ValueError("the options for reading DATA need DATA: name it after MODEL")

    from jaxcomp.cli import figures
    from jaxcomp.cli.models import Model

    loaded = Model.load(model, reading)
    table = None if data is None else loaded.read(data, reading)
    with outputs.Folder(out or outputs.ROOT / f"{model.stem}-plots", overwrite) as folder:
        folder.csv(
            "prototypes.csv" if loaded.has_prototypes else "weights.csv", loaded.units(table)
        )
        for name, figure in figures.every(loaded, table):
            folder.figure(f"{name}.{format}", figure)
