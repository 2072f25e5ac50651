"""Ends a check whose simulator hangs or crashes, and shows where."""

import faulthandler
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

HANG_SECONDS = 120.0  # the least, for an import or a build must fit too
REARM_SECONDS = 1.0  # each time starts a thread, which takes longer than a quick env's step


@contextmanager
def exiting_on_a_hang(seconds: float) -> Iterator[Callable[[], None]]:
    """Gives a function to call between steps. Works in native code that holds the GIL too."""
    due = 0.0

    def alive() -> None:
        nonlocal due
        if (now := time.monotonic()) >= due:
            due = now + REARM_SECONDS
            faulthandler.dump_traceback_later(seconds + REARM_SECONDS, exit=True)

    faulthandler.enable()
    alive()
    try:
        yield alive
    finally:
        faulthandler.cancel_dump_traceback_later()
