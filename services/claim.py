"""Keeps a second host out of a live run directory.

Cluster file systems are often mounted so that a lock holds on one host only. So the holder also
keeps counting in a file, and a newcomer watches the count. No two hosts' clocks are compared.
"""

import logging
import os
import secrets
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from footfall.core.errors import InputError, RunError
from footfall.core.machine import this_process
from footfall.services.lifetime import in_background

log = logging.getLogger(__name__)

CLAIM_FILE = "footfall.host"
BEAT_SECONDS = 1.0
SILENT_SECONDS = 20.0  # after which the holder is taken to be dead


@contextmanager
def claimed(run_dir: Path, silent_seconds: float = SILENT_SECONDS) -> Iterator[None]:
    """For the holder of the directory's lock, which has kept out this host's other processes."""
    file = run_dir / CLAIM_FILE
    name = f"{this_process().host} {secrets.token_hex(8)}"
    try:
        _clear(file, silent_seconds)
        with file.open("x") as new:
            new.write(_beat(name, 0))
    except FileExistsError:
        raise _in_use(file) from None
    except OSError as error:
        raise RunError(f"cannot write in {run_dir}: {error.strerror}") from error
    try:
        with in_background(lambda stop: _keep(file, name, stop)):
            yield
    finally:
        if _read(file).startswith(name):
            with suppress(OSError):
                file.unlink()


def _clear(file: Path, silent_seconds: float) -> None:
    """Remove the claim of a holder that has died."""
    if not file.exists():
        return
    if _host(first := _read(file)) != this_process().host:
        deadline = time.monotonic() + silent_seconds
        while time.monotonic() < deadline and file.exists():
            time.sleep(BEAT_SECONDS / 4)
            if _read(file) not in (first, ""):
                raise _in_use(file)
    file.unlink(missing_ok=True)


def _keep(file: Path, name: str, stop: threading.Event) -> None:
    beats = count(1)
    while not stop.wait(BEAT_SECONDS):
        # Opened anew and written in place: NFS shows other hosts a file as it was last closed.
        with suppress(OSError), file.open("r+", errors="replace") as claim:
            if (found := claim.read()) and not found.startswith(name):
                log.error("%s has taken over %s: ending without saving", _host(found), file.parent)
                os._exit(1)  # this process was suspended, and any write would harm the other's run
            claim.seek(0)
            claim.write(_beat(name, next(beats)))


def _beat(name: str, number: int) -> str:
    return f"{name} {number:012d}\n"


def _read(file: Path) -> str:
    with suppress(OSError):
        return file.read_text(errors="replace")
    return ""


def _host(claim: str) -> str:
    return claim.partition(" ")[0] or "another host"


def _in_use(file: Path) -> InputError:
    return InputError(f"{file.parent} is in use: a process on {_host(_read(file))} trains in it")
