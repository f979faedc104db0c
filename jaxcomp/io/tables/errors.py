"""Errors in reading a file: they name it, and any option that would help."""

import contextlib
import shlex
from collections.abc import Iterator
from typing import Any


class OptionNeeded(ValueError):
    """A problem that options would settle. Python and the command line spell them differently.

    Args:
        message: The problem and its remedy, with `{option}` where the options go and, for a flag,
            `{opposite}` for its opposite.
        options: A value for each: True for a flag. A list stands for an option that is repeated.
    """

    def __init__(self, message: str, options: dict[str, Any]) -> None:
        super().__init__(message, options)
        self.message, self.options = message, options

    def __str__(self) -> str:
        given = ", ".join(f"{name}={value!r}" for name, value in self.options.items())
        return self._filled(given, f"{next(iter(self.options))}=False")

    def for_command_line(self) -> str:
        """The message, with the options as they are typed in a shell."""
        words = [word for option in self.options.items() for word in as_typed(*option)]
        return self._filled(shlex.join(words), f"--no-{next(iter(self.options))}")

    def _filled(self, option: str, opposite: str) -> str:
        return self.message.replace("{option}", option).replace("{opposite}", opposite)


def as_typed(name: str, given: Any) -> list[str]:
    """An option as the words of a command line."""
    if isinstance(given, list | tuple):
        return [word for value in given for word in as_typed(name, value)]
    if isinstance(given, bool):
        return [f"--{name}" if given else f"--no-{name}"]
    if given is None:
        return []
    return [f"--{name}={given}"] if given.startswith("-") else [f"--{name}", given]


@contextlib.contextmanager
def naming(path: object) -> Iterator[None]:
    """Put a file's name at the front of any `ValueError` that reading it raises."""
    try:
        yield
    except OptionNeeded as error:
        raise OptionNeeded(f"{path}: {error.message}", error.options) from None
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
