"""The two failures that are reported to users as a message, without a traceback."""

import traceback
from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """The user's input is wrong. The message is one line that names the cause."""


class RunError(RuntimeError):
    """The work could not go on, through no fault of the input."""


class StopTraining(Exception):  # noqa: N818 (it is no error)
    """A callback raises this to end the run as `footfall stop` does."""


def explain(error: Exception) -> str:
    """A foreseen error's message, or any other's traceback."""
    if isinstance(error, InputError | RunError | OSError):
        return str(error)
    return "".join(traceback.format_exception(error)).rstrip()


def nearest(word: str, choices: Iterable[str]) -> str:
    """The end of an error message, naming the valid choice that is most like `word`."""
    by_lower_case = {choice.lower(): choice for choice in choices}
    matches = get_close_matches(word.lower(), by_lower_case, n=1, cutoff=0)
    return f"; did you mean {by_lower_case[matches[0]]}?" if matches else ""
