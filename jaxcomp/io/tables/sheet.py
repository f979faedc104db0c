"""What every kind of file offers: columns from which to pick features and labels."""

import dataclasses
import difflib
import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from jaxcomp.io.tables.cells import Notation


class Cells(NamedTuple):
    """Some columns of a file.

    Attributes:
        X: `[rows, features]` floats, with NaN for a gap.
        verbatim: Further `[rows]` columns by position, as they are written.
        place: Where a row is to be found in the file, such as "line 12".
        notes: What the user should know about the rows.
        strays: For each feature with a cell that is no number, the first one's row and its text.
    """

    X: np.ndarray
    verbatim: dict[int, np.ndarray]
    place: Callable[[int], str]
    notes: Sequence[str] = ()
    strays: Mapping[int, tuple[int, str]] = {}

    @classmethod
    def of(
        cls,
        frame: Any,
        features: list[int],
        others: list[int],
        notation: Notation,
        unit: str,
        notes: Sequence[str] = (),
    ) -> Self:
        """Some columns of a DataFrame, whose index counts in this unit, such as "line"."""
        X, strays = np.empty((len(features), len(frame))), {}
        for values, column in zip(X, features, strict=True):
            if frame[column].dtype.kind in "biuf":
                values[:] = frame[column].to_numpy(float, na_value=np.nan)
                continue
            codes, distinct = frame[column].factorize()
            numbers = [notation.number(str(cell)) for cell in distinct]
            if None in numbers:
                code = numbers.index(None)
                strays[column] = int((codes == code).argmax()), str(distinct[code])
            values[:] = np.array([*(0 if n is None else n for n in numbers), np.nan])[codes]
        verbatim = {
            at: frame[at].astype(str).where(frame[at].notna(), "").to_numpy(object) for at in others
        }
        X = np.ascontiguousarray(X.T)
        return cls(X, verbatim, lambda row: f"{unit} {frame.index[row]}", notes, strays)


@dataclasses.dataclass
class Sheet:
    """A file's columns, known by their position from 0.

    Attributes:
        names: Each column's name, which is empty if the file gives it none.
        take: Reads the given features as numbers, and the other given columns as they are.
        text: A cell from each column that is known not to hold numbers.
        aside: The columns that are features only on request.
        label: The column that the format itself marks as labels.
        weight: The column that it marks as the rows' weights.
        notes: What the user should know about how the file was read.
    """

    names: dict[int, str]
    take: Callable[[list[int], list[int]], Cells]
    text: dict[int, str] = dataclasses.field(default_factory=dict)
    aside: set[int] = dataclasses.field(default_factory=set)
    label: int | None = None
    weight: int | None = None
    notes: list[str] = dataclasses.field(default_factory=list)

    def __post_init__(self) -> None:
        self._exact: dict[str, list[int]] = {}
        self._loose: dict[str, list[int]] = {}
        for column in self.names:
            self._exact.setdefault(self.name(column), []).append(column)
            self._loose.setdefault(key(self.name(column)), []).append(column)

    def name(self, column: int) -> str:
        """A column's name, or else "column N", counting from 1."""
        return self.names[column] or f"column {column + 1}"

    def handle(self, column: int) -> str:
        """What a user would type to pick this column."""
        unique = self.names[column] and len(self._exact[self.names[column]]) == 1
        return self.names[column] if unique else str(column + 1)

    def called(self, name: str) -> int | None:
        """The column of this name. Case and spacing count only if they tell columns apart."""
        found = self._exact.get(name) or self._loose.get(key(name), [])
        if len(found) > 1:
            numbers = " and ".join(str(column + 1) for column in found[:2])
            raise ValueError(f"columns {numbers} are both called {name!r}; rename one")
        return found[0] if found else None

    def find(self, wanted: str | int) -> int:
        """The column of this name, or else of this number from 1."""
        found = self.called(wanted) if isinstance(wanted, str) else None
        if found is None and str(wanted).isdecimal() and int(wanted) - 1 in self.names:
            found = int(wanted) - 1
        if found is not None:
            return found
        if not any(self.names.values()):
            count = len(self.names)
            raise ValueError(f"no column is {wanted!r}: there is no header, so use 1 to {count}")
        close = difflib.get_close_matches(str(wanted), self._exact, n=1)
        hint = f"did you mean {close[0]!r}?" if close else f"there are {listing(self._exact)}"
        raise ValueError(f"no column is called {wanted!r}; {hint}")


def key(name: str) -> str:
    """A name without its case, its spacing, or the apostrophe that guards it in a CSV file."""
    return re.sub(r"[\s_]+|^'", "", unicodedata.normalize("NFKC", name).casefold())


def listing(names: Iterable[object], most: int = 8) -> str:
    """The first few names, quoted, for a message."""
    quoted = [repr(name) for name in names]
    more = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + more


def counted(number: int, noun: str) -> str:
    """Such as "1 row" or "1,200 rows"."""
    return f"{number:,} {noun}{'' if number == 1 else 'es' if noun.endswith('s') else 's'}"
