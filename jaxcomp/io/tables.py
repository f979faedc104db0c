"""Features and labels from a user's file."""

import dataclasses
from typing import Any

import numpy as np

from jaxcomp.io import datasets


@dataclasses.dataclass(frozen=True)
class Table:
    """Features and labels."""

    X: np.ndarray
    y: np.ndarray | None
    features: list[str]
    label: str | None


def read_table(path: str, label: str | None = None, **options: Any) -> Table:
    """Read a built-in data set or a CSV file."""
    if path in datasets.DATASETS:
        columns = datasets.columns(path)
        label = label or datasets.DATASETS[path].label
    else:
        import pandas as pd

        columns = {name: column.to_numpy() for name, column in pd.read_csv(path).items()}
    y = None if label is None else columns.pop(label)
    return Table(np.column_stack(list(columns.values())).astype(float), y, list(columns), label)
