"""A user's text file, in whatever encoding it was saved."""

import io
from typing import NamedTuple

import chardet

from jaxcomp.io.tables.errors import OptionNeeded

#: A table has too few letters to tell one code page from another, so the rest must be asked for.
_ENCODINGS = "ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"


class Text(NamedTuple):
    """A file's text as UTF-8, which is compact and what pandas parses, and a note on any guess."""

    content: bytes
    notes: list[str]

    def lines(self) -> io.TextIOWrapper:
        """The lines from the top, whichever way they end."""
        return io.TextIOWrapper(io.BytesIO(self.content), "utf-8-sig")


def decode(raw: bytes, encoding: str | None) -> Text:
    """Decode a file's bytes, in the given encoding or else the one that chardet finds."""
    name = (
        encoding
        or (chardet.detect(raw, max_bytes=len(raw) + 1, include_encodings=_ENCODINGS)["encoding"])
    )
    if name is None:
        raise ValueError("this is not a text file; save the table as CSV")
    try:
        content = raw.decode(name).encode()
    except (LookupError, UnicodeError) as error:
        message = f"cannot read it as {name} ({error}); name its encoding, as in {{option}}"
        raise OptionNeeded(message, "encoding", "cp1250") from None
    guessed = encoding is None and name == "Windows-1252"
    note = f"read as {name}; if accents look wrong, name the encoding"
    return Text(content, [note] if guessed else [])
