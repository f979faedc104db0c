"""`jaxcomp oja`: check Oja's rule against its theory."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from jaxcomp.cli import inputs, outputs
from jaxcomp.io.tables.errors import OptionNeeded

_NO_GAPS = "Oja's rule cannot ignore missing values; fill them, or leave out their rows or columns"


def oja(
    data: inputs.Data = "iris",
    /,
    *,
    out: Path = outputs.ROOT / "oja",
    center: Annotated[bool, Parameter(alias="--centre", negative=(), show_default=False)] = False,
    rate: Annotated[float | None, Parameter(alias="--learning-rate")] = None,
    shape: Literal["constant", "linear", "exponential", "cosine", "inverse-time"] | None = None,
    steps: int | None = None,
    seed: int = 0,
    sampling: Literal["shuffle", "independent"] = "shuffle",
    overwrite: outputs.Overwrite = False,
    reading: inputs.Reading = inputs.AS_IT_COMES,
) -> int:
    """Check that Oja's rule ends at the top eigenvector, with norm 1, and is stable only there.

    Prints each claim with its measured value, expected value and verdict, and writes the report,
    its numbers and a figure. If a claim fails, it says why, and the exit status is 1.

    ```
    jaxcomp oja
    jaxcomp oja digits --center --out digits-oja
    jaxcomp oja iris --steps 20      # fails: too few steps
    jaxcomp oja iris --rate 0.01     # fails: rate too high
    jaxcomp oja plants.csv --label species --rate 0.001 --shape linear
    ```

    Args:
        out: The folder for the results.
        center: Subtract the mean first, so that the answer is the first principal component.
        rate: The learning rate, applied as given. By default it falls, and suits any scale of data.
        shape: How the rate falls. With --rate, it is constant by default.
        steps: The number of updates. By default, enough for the default rate on this data.
        seed: The seed of the start and of the order of samples.
        sampling: Shuffled epochs, or independent draws with replacement.
    """
    from jaxcomp import plots, schedules
    from jaxcomp.oja_check import check_oja

    if reading.missing:
        raise ValueError(_NO_GAPS)
    try:
        table = inputs.read(data, reading)
    except OptionNeeded as error:
        if list(error.options) != ["missing"]:
            raise
        raise ValueError(f"{error.message.rpartition('; ')[0]}. {_NO_GAPS}") from None
    if table.weight is not None:
        raise ValueError("the check is of rows that count alike, so drop the column of weights")
    with outputs.Folder(out, overwrite) as folder:
        report = check_oja(
            table.X,
            center=center,
            learning_rate=None if rate is None else schedules.named(shape, rate) if shape else rate,
            relative_rate=shape if rate is None else None,
            steps=steps,
            seed=seed,
            sampling=sampling,
        )
        print(report, flush=True)
        with folder.writing("report.txt") as path:
            path.write_text(f"{report}\n", encoding="utf-8")
        folder.csv("claims.csv", report.table())
        vectors = {"weight": report.weights, "eigenvector": report.eigenvector}
        folder.csv("weights.csv", {"feature": table.features, **vectors})
        folder.figure("oja.png", plots.oja_report(report)[0].figure)
    return 0 if report.passed else 1
