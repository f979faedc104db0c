"""Errors in reading a file: they name it, and any option that would help."""

import contextlib
import shlex
from collections.abc import Iterator


class OptionNeeded(ValueError):
    """A problem that an option would settle. Python and the command line spell it differently.

    Args:
        message: The problem and its remedy, with `{option}` where the option goes and, for a
            flag, `{opposite}` for its opposite.
        option: The option's name.
        value: A value for it: True for a flag. A list stands for an option that is repeated.
    """

    def __init__(self, message: str, option: str, value: str | bool | list[str]) -> None:
        super().__init__(message, option, value)
        self.message, self.option, self.value = message, option, value

    def __str__(self) -> str:
        return self._filled(f"{self.option}={self.value!r}", f"{self.option}=False")

    def for_command_line(self) -> str:
        """The message, with the option as it is typed in a shell."""
        if isinstance(self.value, bool):
            typed = f"--{self.option}"
        else:
            values = [self.value] if isinstance(self.value, str) else self.value
            typed = " ".join(f"--{self.option} {shlex.quote(value)}" for value in values)
        return self._filled(typed, f"--no-{self.option}")

    def _filled(self, option: str, opposite: str) -> str:
        return self.message.replace("{option}", option).replace("{opposite}", opposite)


@contextlib.contextmanager
def naming(path: object) -> Iterator[None]:
    """Put a file's name at the front of any `ValueError` that reading it raises."""
    try:
        yield
    except OptionNeeded as error:
        raise OptionNeeded(f"{path}: {error.message}", error.option, error.value) from None
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
