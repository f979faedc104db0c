"""What commands write. Files are written whole, and earlier ones are never lost unasked."""

import contextlib
import csv
import errno
import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Self, TextIO

from cyclopts import Parameter

from jaxcomp.core.atomic import is_other_than_a_file, replacing

if TYPE_CHECKING:
    from matplotlib.figure import Figure

#: Where results go when a command is given no `--out`.
ROOT = Path("jaxcomp-output")

#: The type of every command's `overwrite` argument.
Overwrite = Annotated[
    bool,
    Parameter(
        negative=(),
        show_default=False,
        help="Replace earlier results, instead of keeping them under numbered names.",
    ),
]

#: A table to write: each column's values by its name, such as a dict of arrays or a DataFrame.
Columns = Mapping[str, Iterable[object]]

_EARLIER = re.compile(r"\.earlier-(\d+)(\.[^.]*)?$")
_FORMULA = re.compile(r"\s*[=@]|\s*[+-](?!(\d+\.?\d*|\.\d+)?([eE][+-]?\d+)?\Z)|[\t\r]")


def say(message: str) -> None:
    """Tell the user something on standard error, which leaves standard output for results."""
    print(message, file=sys.stderr)


class Folder:
    """The folder that a command writes to. Make it before the work, so that a bad one fails early.

    A file that is about to be replaced is kept as `NAME.earlier-N.EXT`, with one N for the whole
    command, unless `overwrite` is set. Leaving the `with` block says what was written and kept.

        with Folder(out, overwrite) as folder:
            folder.csv("ranking.csv", {"window": windows, "accuracy": accuracies})
            folder.figure("curves.png", figure)
            with folder.writing("results.nc") as path:
                results.to_netcdf(path)
    """

    def __init__(self, path: Path, overwrite: bool = False) -> None:
        if path.exists() and not path.is_dir():
            raise NotADirectoryError(errno.ENOTDIR, "This is a file, not a folder", str(path))
        path.mkdir(parents=True, exist_ok=True)
        if not os.access(path, os.W_OK):
            raise PermissionError(errno.EACCES, "This folder cannot be written to", str(path))
        self.path, self._overwrite = path, overwrite
        self._written: list[str] = []
        self._kept: list[str] = []
        self._number = 0

    @contextlib.contextmanager
    def writing(self, name: str) -> Iterator[Path]:
        """A temporary path to write to, which becomes the file `name` when the block succeeds."""
        set_aside = None if self._overwrite else self._set_aside
        with replacing(self.path / name, set_aside) as temporary:
            yield temporary
        self._written.append(name)

    def _set_aside(self, file: Path) -> None:
        """Rename a file, to a name that is claimed first, since other commands may be at work."""
        if not self._number:
            numbered = (_EARLIER.search(name) for name in os.listdir(file.parent))
            self._number = 1 + max((int(match[1]) for match in numbered if match), default=0)
        while True:
            earlier = file.with_stem(f"{file.stem}.earlier-{self._number}")
            try:
                earlier.touch(exist_ok=False)
                break
            except FileExistsError:
                self._number += 1
        try:
            file.replace(earlier)
        except FileNotFoundError:  # Another command has just set it aside.
            earlier.unlink()
        else:
            beside = earlier.parent.samefile(self.path)  # It is not if the file is behind a link.
            self._kept.append(earlier.name if beside else str(earlier))

    def csv(self, name: str, columns: Columns) -> None:
        """Write a table, as `write_csv` does."""
        with self.writing(name) as path, path.open("w", encoding="utf-8", newline="") as file:
            write_csv(file, columns)

    def figure(self, name: str, figure: "Figure") -> None:
        """Write a figure, in the format that the name's suffix gives."""
        with self.writing(name) as path:
            figure.savefig(path, bbox_inches="tight")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if len(self._written) == 1:
            say(f"Wrote {self.path / self._written[0]}")
        elif self._written:
            say(f"Wrote {', '.join(self._written)} in {self.path}")
        if self._kept:
            say(f"Kept what was there as {', '.join(self._kept)} (--overwrite replaces it)")


def check_file(out: Path, read: Iterable[Path]) -> None:
    """Refuse, before any work, an output file that is a folder or one of the command's inputs."""
    if is_other_than_a_file(out):
        raise ValueError(f"--out must name a file, and {out} is not one")
    for path in read:
        with contextlib.suppress(FileNotFoundError):
            if out.samefile(path):
                raise ValueError(f"{out} is an input of this command; choose another --out")


def distinct(columns: Columns, others: Columns, prefix: str) -> dict[str, Iterable[object]]:
    """`columns`, with a prefix on any name that `others` has too, so that joining loses none."""
    renamed: dict[str, Iterable[object]] = {}
    for name, values in columns.items():
        while name in others or name in renamed:
            name = prefix + name
        renamed[name] = values
    return renamed


def numbered(name: str, values: Any) -> dict[str, Any]:
    """Columns for `[rows]` or `[rows, count]` values: the name, then the name with _2 and so on."""
    columns = values.reshape(len(values), -1).T
    return {f"{name}_{k + 1}" if k else name: column for k, column in enumerate(columns)}


def write_csv(file: TextIO, columns: Columns) -> None:
    """Write a table in which text stays text: what a spreadsheet would run gains an apostrophe."""
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(map(_cell, columns))
    writer.writerows(zip(*(map(_cell, columns[name]) for name in columns), strict=True))


def _cell(value: object) -> object:
    if isinstance(value, str):
        return f"'{value}" if _FORMULA.match(value) else value
    return value if value == value else ""
