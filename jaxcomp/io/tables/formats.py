"""Opening a file by its suffix, or a built-in data set by its name."""

import errno
from pathlib import Path

from jaxcomp.core import checks
from jaxcomp.io.tables import arrays, datasets
from jaxcomp.io.tables.sheet import Sheet, listing

#: Reading takes up to this many times the size of a text, and of a workbook.
_TEXT_COST, _WORKBOOK_COST = 8, 50
_WORKBOOKS = ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"
_UNREAD = {
    ".numbers": "Apple's Numbers files cannot be read; export it for Excel or as CSV",
    ".lrn": "ESOM's .lrn format cannot be read; keep only its line of names, less the %, and its "
    "rows, and save it as .tsv",
}


def open_sheet(
    name: str,
    sheet: str | None,
    header: bool | None,
    decimal: str | None,
    encoding: str | None,
    wanted: list[str],
) -> Sheet:
    """The columns of a file, given the options of `read_table` and the names that they mention."""
    path = Path(name)
    suffix = path.suffix.lower()
    if sheet is not None and suffix not in _WORKBOOKS:
        raise ValueError("only a workbook has sheets")
    if name in datasets.DATASETS and not path.is_file():
        return arrays.from_columns(datasets.columns(name), datasets.DATASETS[name])
    if not path.exists():
        known = "" if path.suffix else f"; the built-in data sets are {listing(datasets.DATASETS)}"
        raise FileNotFoundError(errno.ENOENT, f"No such file{known}", name)
    if suffix in _UNREAD:
        raise ValueError(_UNREAD[suffix])
    if suffix in (".npy", ".npz"):
        return arrays.read(path)

    from jaxcomp.io.tables import delimited, foreign, pak, text  # They load pandas and chardet.

    size = (_WORKBOOK_COST if suffix in _WORKBOOKS else _TEXT_COST) * path.stat().st_size
    checks.fits_in_memory(f"reading {name}", size, "use fewer rows, or a .npy file")
    if suffix in _WORKBOOKS:
        return foreign.workbook(path, sheet, header, decimal, wanted)
    if suffix in (".parquet", ".pq"):
        return foreign.parquet(path)
    content, notes = text.decode(path.read_bytes(), encoding)
    if suffix == ".arff":
        found = foreign.arff(content)
    elif suffix in (".dat", ".cod") or (suffix == ".data" and pak.feature_names(content)):
        found = _of_pak(content)
    else:
        found = delimited.read(content, header, decimal, wanted)
    found.notes[:0] = notes
    return found


def _of_pak(content: str) -> Sheet:
    from jaxcomp.io.tables import pak

    _, rows = pak.parse(content)
    names = pak.feature_names(content) or []
    names = names if len(names) == rows.X.shape[1] else [""] * rows.X.shape[1]
    beside = {} if (y := rows.y) is None else {"label": y}
    label = "label" if beside else None
    beside |= {"weight=": rows.weight} if (rows.weight != 1).any() else {}
    sheet = arrays.from_matrix(rows.X, names, beside, label, lambda row: f"line {rows.lines[row]}")
    sheet.weight = max(sheet.names) if "weight=" in beside else None
    if rows.fixed or max(map(len, rows.all_labels)) > 1:
        sheet.notes.append("left out fixed= and any label after a row's first")
    return sheet
