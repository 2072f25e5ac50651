"""Ends the restarts of a role that only ever fails.

Compose's own limit, `on-failure:N`, counts over a container's whole life, and does not bring a
service back when the host restarts.
"""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from footfall.core.errors import explain
from footfall.services.lifetime import on_signals

MOST_FAILURES = 10
GOOD_LIFE_SECONDS = 3600.0  # a failure after this long is the first of a new count


@contextmanager
def giving_up(tally: Path | None) -> Iterator[None]:
    """Counts failures in the file `tally`. At the last, it waits for a signal before it raises."""
    began = time.monotonic()
    try:
        yield
    except Exception as error:
        if tally is None:
            raise
        with tally.open("a" if time.monotonic() - began < GOOD_LIFE_SECONDS else "w") as file:
            file.write("failed\n")
        if len(tally.read_text().splitlines()) >= MOST_FAILURES:
            with on_signals((stop := threading.Event()).set):
                print(
                    f"footfall: {explain(error)}\nfootfall: that is {MOST_FAILURES} failures in a "
                    "row, so this role now does nothing until you restart it",
                    file=sys.stderr,
                )
                stop.wait()
            tally.unlink()
        raise
    if tally:
        tally.unlink(missing_ok=True)
