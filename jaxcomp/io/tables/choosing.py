"""What each of a file's columns is for."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from jaxcomp.io.tables.errors import OptionNeeded
from jaxcomp.io.tables.sheet import Sheet, counted, listing
from jaxcomp.planning.categories import Categories

#: A column's name, or its number from 1.
Column = str | int


class Roles:
    """What the user, the format and any earlier table say that the columns are for."""

    def __init__(
        self,
        sheet: Sheet,
        label: Column | None,
        target: Column | None,
        weight: Column | None,
        categorical: Sequence[Column],
        drop: Sequence[Column],
        keep: Sequence[Column],
    ) -> None:
        self.sheet, self.dropped = sheet, set(map(sheet.find, drop))
        self.kept, self.categorical = list(map(sheet.find, keep)), set(map(sheet.find, categorical))
        self.y = self._given_or_own(label if target is None else target, sheet.label)
        self.weight = self._given_or_own(weight, sheet.weight)
        if self.y is not None and self.y == self.weight:
            raise ValueError(f"{sheet.name(self.y)!r} cannot hold both the answers and the weights")
        #: Whether y is a target, and whether only an earlier table says that its column is y.
        self.measured, self.optional = target is not None, False
        #: For new rows, the levels that the model knows, by its own name for each column.
        self.known: Categories | None = None
        self.names: dict[int, str] = {}

    def _given_or_own(self, given: Column | None, own: int | None) -> int | None:
        return (None if own in self.dropped else own) if given is None else self.sheet.find(given)

    @property
    def free(self) -> list[int]:
        """The columns that could be features."""
        taken = {*self.dropped, self.y, self.weight}
        if self.measured:  # Labels that the format brings are then of no use.
            taken.add(self.sheet.label)
        return [column for column in self.sheet.names if column not in taken]

    @property
    def named(self) -> bool:
        """Whether the file names its features."""
        return any(self.sheet.names[at] for at in self.free if at not in self.sheet.aside)

    def is_worded(self, column: int) -> bool:
        """Whether a feature's column holds text or categories, and so is read as it is written."""
        stated = (
            column in self.categorical if self.known is None else self.names[column] in self.known
        )
        return stated or column in self.sheet.text

    def features(self, expected: Any, like: Mapping[str, Any]) -> list[int]:
        """The columns of the features, in order."""
        sheet, had_names = self.sheet, like.get("named", True)
        # A file without names is matched by place, if it has the shape that training's had.
        matches = had_names if self.named else not had_names and like["width"] == len(sheet.names)
        found = sheet.called(like["label"]) if matches and like.get("label") else None
        if self.y is None and found in self.free:
            self.y, self.measured, self.optional = found, like["measured"], True
        if expected is None:
            chosen = _every_feature(sheet, self.free)
        elif matches and not isinstance(expected, int):
            chosen = _by_name(sheet, self.free, list(expected))
        else:
            count = expected if isinstance(expected, int) else len(expected)
            chosen = _by_position(sheet, self.free, self.kept, count, like.get("categories", False))
        if expected is not None:
            self.known = like.get("categories", {})
        own = like["features"] if like else map(sheet.name, chosen)
        self.names = dict(zip(chosen, own, strict=True))
        if unused := sorted(set(self.free) - {*chosen, *self.kept}):
            sheet.notes.append(f"left out {listing(map(sheet.name, unused))}")
        return chosen


def label_needed(sheet: Sheet, dropped: set[int]) -> OptionNeeded:
    """The error for a table that needs labels, with the likeliest column for them."""
    columns = [column for column in sheet.names if column not in dropped] or list(sheet.names)
    likeliest = max(columns, key=lambda column: (column in sheet.text, column))
    message = (
        f"which of {listing(map(sheet.name, columns))} holds the labels? Say, as in {{option}}"
    )
    return OptionNeeded(message, {"label": sheet.handle(likeliest)})


def _every_feature(sheet: Sheet, free: list[int]) -> list[int]:
    """For training: all the `free` columns that the format does not set aside."""
    if not (chosen := [column for column in free if column not in sheet.aside]):
        raise ValueError("no column is left to be a feature")
    for name, times in Counter(map(sheet.name, chosen)).items():
        if times > 1:
            raise ValueError(f"{times} columns are called {name!r}; give each its own name")
    return chosen


def _by_name(sheet: Sheet, free: list[int], expected: list[str]) -> list[int]:
    """The columns that a model expects, in its order."""
    chosen: dict[str, int] = {}
    unclaimed = set(free)
    # Exact names choose first, so that "x" cannot stand in for a missing "X" as well.
    exact = set(sheet.names.values())
    for name in sorted(expected, key=lambda name: name not in exact):
        if (column := sheet.called(name)) is not None and column in unclaimed:
            chosen[name] = column
            unclaimed.remove(column)
    if absent := [name for name in expected if name not in chosen]:
        raise ValueError(
            f"the model needs {listing(absent)}, but the columns are "
            f"{listing(map(sheet.name, free))}"
        )
    return [chosen[name] for name in expected]


def _by_position(
    sheet: Sheet, free: list[int], kept: list[int], count: int, text: bool
) -> list[int]:
    """The columns of numbers, and with `text` the others too, if they are as many as expected."""
    chosen = [at for at in free if at not in sheet.aside and (text or at not in sheet.text)]
    if len(chosen) != count:
        chosen = [column for column in chosen if column not in kept]
    if len(chosen) != count:
        raise ValueError(
            f"it has {counted(len(chosen), 'column')} of numbers, but the model needs {count} and "
            f"cannot match them by name{'; drop the others' if len(chosen) > count else ''}"
        )
    return chosen
