"""What the user must decide about a table's columns. One message lists all of it."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from jaxcomp.io.tables import cells as numerals
from jaxcomp.io.tables.errors import OptionNeeded
from jaxcomp.io.tables.sheet import Cells, Sheet, counted

_IDENTIFIER = re.compile(
    r"(?i:(\b|_)(id|nr|no|num|number|key)\.?$|^(id\b|id_|unnamed|(row|index)$)"
    r"|(account|client|customer|patient|record|row|sample|subject|user)(id|no|nr|number)$)"
    r"|[a-z](ID|Id|No|Nr|Number)$|#"
)
#: Fewer rows than the first could be distinct by chance, and than the second count by chance.
_FEWEST_DISTINCT, _FEWEST_COUNTING = 5, 10
#: Text with up to this many different values, each in two rows or so, looks like categories.
_USUAL_LEVELS = 30
_MOST_DESCRIBED = 12


class Decision(NamedTuple):
    """A problem, and the option and value that settle it. `lead` comes before them."""

    problem: str
    option: str
    value: Any
    lead: str = "use"


def settle(decisions: list[Decision]) -> None:
    """Refuse a table for which there are any decisions, with the options to paste."""
    if not decisions:
        return
    options: dict[str, Any] = {}
    for _, option, value, _ in decisions:
        options[option] = (
            list(dict.fromkeys(options.get(option, []) + value))
            if isinstance(value, list)
            else value
        )
    if len(decisions) == 1:
        raise OptionNeeded(f"{decisions[0].problem}; {decisions[0].lead} {{option}}", options)
    listed = [f"({n}) {one.problem}" for n, one in enumerate(decisions[:_MOST_DESCRIBED], 1)]
    listed += ["and more of the same"] * (len(decisions) > _MOST_DESCRIBED)
    raise OptionNeeded(
        f"{len(decisions)} things need a decision: {'; '.join(listed)}. Correct them, name the "
        "label if it is among them, or use {option}",
        options,
    )


def of_text(sheet: Sheet, cells: Cells, columns: list[int]) -> Iterator[Decision]:
    """For columns that hold neither numbers nor known categories."""
    for column in columns:
        distinct = len(set(cells.verbatim[column].tolist()))
        few = distinct <= min(_USUAL_LEVELS, len(cells.X) / 2)
        problem = f"there is text in {sheet.name(column)!r}, such as {sheet.text[column][:40]!r}"
        lead = "unless it is the label, use" + " {drop} or" * few
        yield Decision(problem, "categorical" if few else "drop", [sheet.handle(column)], lead)


def of_strays(sheet: Sheet, cells: Cells) -> Iterator[Decision]:
    """For cells that are no numbers, in columns of numbers."""
    for column, (row, cell) in cells.strays.items():
        problem = f"{cells.place(row)} has {cell[:40]!r} in {sheet.name(column)!r}"
        if numerals.value(cell) is None:
            lead = "correct or delete that line, or use"
            yield Decision(
                f"{problem}, which is not a number", "drop", [sheet.handle(column)], lead
            )
        else:
            mark, other = ".," if numerals.Notation(".", True).number(cell) is not None else ",."
            problem += f", but the decimal mark seems to be {other!r}"
            yield Decision(problem, "decimal", mark, "correct it, or name the mark, as in")


def of_numbers(sheet: Sheet, X: np.ndarray, columns: list[int], named: bool) -> Iterator[Decision]:
    """For features that would mislead training: those that identify the rows, or have no name."""
    ends = X[: 4 * _FEWEST_COUNTING]
    whole = (ends == np.round(ends)).all(axis=0) & (np.diff(np.sort(ends, axis=0), axis=0) > 0).all(
        axis=0
    )
    for at, column in enumerate(columns):
        name, handle = sheet.names[column], [sheet.handle(column)]
        if named and not name:
            lead = "give it one or, if it numbers the rows, use"
            yield Decision(f"column {column + 1} has no name", "drop", handle, lead)
        elif whole[at] and len(X) >= _FEWEST_DISTINCT and (X[:, at] == np.round(X[:, at])).all():
            steps = np.diff(np.sort(X[:, at]))
            counts = len(X) >= _FEWEST_COUNTING and (steps == 1).all()
            bare_count = counts and not name and len(columns) > 1 and X[:, at].min() in (0, 1)
            if bare_count or (steps.all() and _IDENTIFIER.search(name)):
                problem = f"{sheet.name(column)!r} only numbers the rows, and would mislead"
                yield Decision(problem, "drop", handle, "rename it if it is a measurement, or use")
            elif counts:
                sheet.notes.append(
                    f"{sheet.name(column)!r} counts the rows, yet is a feature unless it is dropped"
                )


def of_gaps(
    sheet: Sheet, cells: Cells, absent: np.ndarray, columns: list[int], training: bool
) -> Iterator[Decision]:
    """For the `[rows, columns]` cells that are empty, if the user has not allowed any."""
    empty = absent.all(axis=0) & training
    for column in np.compress(empty, columns).tolist():
        problem = f"there are no values in {sheet.name(column)!r}"
        yield Decision(problem, "drop", [sheet.handle(column)])
    if (absent := absent & ~empty).any():
        row, at = divmod(int(absent.argmax()), len(columns))
        problem = f"{cells.place(row)} has no value in {sheet.name(columns[at])!r}"
        lead = "to leave gaps out of distances and updates, use"
        yield Decision(
            f"{problem} ({counted(absent.sum(), 'gap')} in all)", "missing", "ignore", lead
        )
