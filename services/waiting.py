"""Waiting for a server that may start later."""

import logging
import threading
import time
from collections.abc import Callable

RETRY_SECONDS = 0.5
REMINDER_SECONDS = 30.0

log = logging.getLogger(__name__)


def wait_for[T](
    what: str, attempt: Callable[[], T], failure: type[Exception], stop: threading.Event
) -> T | None:
    """The result of the first attempt that does not fail, or None if stopped before it."""
    reminder = 0.0
    while not stop.is_set():
        try:
            return attempt()
        except failure as error:
            if time.monotonic() >= reminder:
                log.warning("waiting for %s (%s)", what, error)
                reminder = time.monotonic() + REMINDER_SECONDS
        stop.wait(RETRY_SECONDS)
    return None
