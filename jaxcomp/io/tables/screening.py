"""Checks that a table means what it seems to, with messages that point into the file."""

import re
import unicodedata

import numpy as np

from jaxcomp.io.tables.cells import NOT_AVAILABLE
from jaxcomp.io.tables.errors import OptionNeeded
from jaxcomp.io.tables.sheet import Cells, Sheet, counted, key, listing

_IDENTIFIER = re.compile(r"(?i:(\b|_)(id|nr|no|number|index|row|unnamed)(\b|_))|I[dD]$|#")
_WHOLE = re.compile(r"(0|-?[1-9]\d{0,17})([.,]0+)?", re.ASCII)


def labels(sheet: Sheet, cells: Cells, column: int) -> np.ndarray:
    """A column as `[rows]` labels: whole numbers if all are written as such, and else as given."""
    y, name = cells.verbatim[column], sheet.name(column)
    if y.dtype.kind in "OSU":
        written = y.astype(str).tolist() if y.dtype.kind == "S" else y.tolist()
        tidy = {text: unicodedata.normalize("NFC", text.strip()) for text in set(written)}
        classes = set(tidy.values()) - {""}
        whole = {text: _WHOLE.fullmatch(text) for text in classes - NOT_AVAILABLE}
        numbers = {text: int(match[1]) for text, match in whole.items() if match}
        numeric = len(numbers) == len(whole)
        gaps = {t for t in tidy if not tidy[t] or (numeric and tidy[t] not in numbers)}
        absent = np.array([text in gaps for text in written])
        meaning = {text: numbers.get(tidy[text]) if numeric else tidy[text] for text in tidy}
        y = np.array([meaning[text] for text in written])
        sheet.notes += _doubts(classes, name)
    else:
        absent = y != y
    if absent.any():
        raise OptionNeeded(
            f"{cells.place(int(absent.argmax()))} has no label in {name!r} "
            f"({counted(absent.sum(), 'such row')} in all); fill it in, or do without labels: "
            "{option}",
            "drop",
            [sheet.handle(column)],
        )
    return y


def _doubts(classes: set[str], name: str) -> list[str]:
    doubts = [f"{text!r} in {name!r} counts as a class" for text in sorted(classes & NOT_AVAILABLE)]
    spellings: dict[str, list[str]] = {}
    for text in sorted(classes):
        spellings.setdefault(key(text).rstrip("."), []).append(text)
    alike = [texts for plain, texts in spellings.items() if len(texts) > 1 and len(plain) > 1]
    return doubts + [f"{listing(texts)} count as different classes" for texts in alike[:3]]


def values(sheet: Sheet, cells: Cells, features: list[int], gaps: bool) -> None:
    """Refuse infinities, rows with no values and, unless `gaps`, any empty cell."""
    if np.isfinite(cells.X).all():
        return
    absent, infinite = np.isnan(cells.X), np.isinf(cells.X)
    if infinite.any():
        place, name = _first(sheet, cells, features, infinite)
        raise ValueError(f"{place} has an infinite value in {name!r}")
    if (empty := absent.all(axis=1)).any():
        raise ValueError(f"{cells.place(int(empty.argmax()))} has no values; delete it")
    if not gaps:
        place, name = _first(sheet, cells, features, absent)
        raise OptionNeeded(
            f"{place} has no value in {name!r} ({counted(absent.sum(), 'gap')} in all); "
            "{option} leaves gaps out of distances and updates",
            "missing",
            "ignore",
        )


def _first(sheet: Sheet, cells: Cells, features: list[int], mask: np.ndarray) -> tuple[str, str]:
    row, column = divmod(int(mask.argmax()), len(features))
    return cells.place(row), sheet.name(features[column])


def for_training(sheet: Sheet, cells: Cells, features: list[int]) -> None:
    """Refuse what would spoil training: an empty column, a row of totals, or row numbers."""
    X = cells.X
    if empty := [features[at] for at in np.flatnonzero(np.isnan(np.fmax.reduce(X)))]:
        raise OptionNeeded(
            f"there are no values in {listing(map(sheet.name, empty))}; use {{option}}",
            "drop",
            [sheet.handle(column) for column in empty],
        )
    if len(X) < 5 or not np.isfinite(X[-1]).any() or np.isinf(X).any():
        return
    last, above = X[-1], X[:-1]
    totals = np.isclose(last, above.sum(axis=0, where=~np.isnan(above)), rtol=1e-3, atol=0)
    outsized = last > 1.5 * np.fmax.reduce(above)
    if (totals | np.isnan(last)).all() and (outsized & (last > 0)).any():
        raise ValueError(f"{cells.place(len(X) - 1)} is the total of the rows above; delete it")
    for at in np.flatnonzero((X[-1] - X[0] == len(X) - 1) & (len(X) >= 10)):
        if (np.diff(X[:, at]) == 1).all():
            name = sheet.name(features[at])
            if _IDENTIFIER.search(name):
                message = f"{name!r} only numbers the rows, and would mislead; use {{option}}"
                raise OptionNeeded(message, "drop", [name])
            sheet.notes.append(f"{name!r} counts the rows, yet is a feature unless it is dropped")
