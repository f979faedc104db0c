"""Tables that are arrays already: NumPy's .npy and .npz files, and what other readers make."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np

from jaxcomp.io.tables.sheet import Cells, Sheet, listing

_LABEL_NAMES = "y", "label", "labels", "target"


def read(path: Path) -> Sheet:
    """The columns of a .npy or .npz file. Loading runs no code from the file."""
    arrays = _load(path)
    tables = [name for name, array in arrays.items() if array.ndim > 1]
    if len(arrays) > 1 and not tables:
        return from_columns(arrays)
    if len(tables) != 1:
        tables = [name for name in arrays if name.lower() == "x" or len(arrays) == 1]
    if not tables:
        raise ValueError(f"it needs an array called X, and has {listing(arrays) or 'none'}")
    X = arrays.pop(tables[0])
    if X.dtype.names and X.ndim == 1:
        return from_columns({name: X[name] for name in X.dtype.names})
    if X.ndim not in (1, 2) or X.dtype.kind not in "biuf":
        raise ValueError(
            f"it needs [rows, features] real numbers, not {X.dtype} of shape {X.shape}"
        )
    X = X[:, None] if X.ndim == 1 else X
    names = arrays.pop("feature_names", np.full(X.shape[1], ""))
    if names.shape != X.shape[1:]:
        raise ValueError(f"feature_names has shape {names.shape}, for {X.shape[1]} features")
    label = next((name for name in arrays if name.lower() in _LABEL_NAMES), None)
    if label and arrays[label].shape not in ((len(X),), (len(X), 1)):
        raise ValueError(f"{label} has shape {arrays[label].shape}, for {len(X):,} rows")
    beside = {n: a.ravel() for n, a in arrays.items() if n == label or a.shape == (len(X),)}
    sheet = from_matrix(X, names.astype(str).tolist(), beside, label)
    if unused := [name for name in arrays if name not in beside]:
        sheet.notes.append(f"left out the arrays {listing(unused)}")
    return sheet


def from_columns(columns: Mapping[str, np.ndarray], label: str | None = None) -> Sheet:
    """A table of named `[rows]` columns."""
    shapes = {column.shape for column in columns.values()}
    if len(shapes) > 1 or len(shape := shapes.pop()) != 1:
        raise ValueError(f"the arrays {listing(columns)} are not columns of one length")
    sheet = from_matrix(np.empty((*shape, 0)), [], columns, label)
    sheet.aside.clear()
    return sheet


def from_matrix(
    X: np.ndarray,
    names: Sequence[str],
    beside: Mapping[str, np.ndarray],
    label: str | None,
    place: Callable[[int], str] = lambda row: f"row {row + 1}",
) -> Sheet:
    """A table of `[rows, features]` numbers, with further named `[rows]` columns set aside."""
    if not len(X):
        raise ValueError("there are no rows")
    columns, names = [*X.T, *beside.values()], [*names, *beside]

    def take(features: list[int], others: list[int]) -> Cells:
        if features == list(range(X.shape[1])):
            numbers = X.astype(float, order="C", copy=False)
        else:
            numbers = np.empty((len(X), len(features)))
            for at, column in enumerate(features):
                numbers[:, at] = columns[column]
        return Cells(numbers, {column: columns[column] for column in others}, place)

    return Sheet(
        dict(enumerate(names)),
        take,
        text={at: str(c[0]) for at, c in enumerate(columns) if c.dtype.kind not in "biuf"},
        aside=set(range(X.shape[1], len(columns))),
        label=None if label is None else X.shape[1] + list(beside).index(label),
    )


def _load(path: Path) -> dict[str, np.ndarray]:
    with path.open("rb") as file:
        try:
            loaded = np.load(file, allow_pickle=False)
            if isinstance(loaded, np.ndarray):
                return {"X": loaded}
            return {name: np.asarray(loaded[name]) for name in loaded}
        except MemoryError:
            raise MemoryError(f"{path} is damaged, or too large for this machine") from None
        except Exception as error:  # One wrong byte can draw almost any error from zipfile.
            if "Object arrays" in str(error):
                raise ValueError(
                    "it holds Python objects, which are unsafe to load; save text with astype(str)"
                ) from None
            raise ValueError("this is not a whole NumPy file") from None
