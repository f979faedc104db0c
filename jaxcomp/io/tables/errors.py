"""Errors in reading a file: they name it, and any option that would help."""

import contextlib
import shlex
from collections.abc import Callable, Iterator
from typing import Any


class OptionNeeded(ValueError):
    """A problem that options would settle. Python and the command line spell them differently.

    Args:
        message: The problem and its remedy, with `{option}` where the options go. `{opposite}`
            is the opposite of a flag, and `{drop}` drops the column that the option names.
        options: A value for each: True for a flag. A list stands for an option that is repeated.
    """

    def __init__(self, message: str, options: dict[str, Any]) -> None:
        super().__init__(message, options)
        self.message, self.options = message, options

    def __str__(self) -> str:
        return self._filled(lambda name, value: f"{name}={value!r}", ", ")

    def for_command_line(self) -> str:
        """The message, with the options as they are typed in a shell."""
        return self._filled(lambda name, value: shlex.join(as_typed(name, value)), " ")

    def _filled(self, spelled: Callable[[str, Any], str], between: str) -> str:
        (name, value), *_ = options = self.options.items()
        message = self.message.replace("{opposite}", spelled(name, False))
        message = message.replace("{drop}", spelled("drop", value))
        return message.replace("{option}", between.join(spelled(*option) for option in options))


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
