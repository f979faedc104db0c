"""A user's text file, in whatever encoding it was saved."""

import io

import chardet

from jaxcomp.io.tables.errors import OptionNeeded

#: A table has too few letters to tell one code page from another, so the rest must be asked for.
_ENCODINGS = "ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"


def decode(raw: bytes, encoding: str | None) -> tuple[str, list[str]]:
    """A file's text, with one kind of line ending, and a note if its encoding was a guess."""
    most = len(raw) + 1
    name = encoding or chardet.detect(raw, max_bytes=most, include_encodings=_ENCODINGS)["encoding"]
    if name is None:
        raise ValueError("this is not a text file; save the table as CSV")
    try:
        text = io.TextIOWrapper(io.BytesIO(raw), name).read().removeprefix("\N{BOM}")
    except (LookupError, UnicodeError) as error:
        message = f"cannot read it as {name} ({error}); name its encoding, as in {{option}}"
        raise OptionNeeded(message, {"encoding": "cp1250"}) from None
    guessed = encoding is None and name == "Windows-1252"
    return text, [f"read as {name}; if accents look wrong, name the encoding"] * guessed
