"""`stop` and `scale` through the run directory, for a learner whose port cannot be reached.

Whoever may write in the directory may ask. The learner answers by deleting the request, and first
writes its reason beside one that it refuses.
"""

import secrets
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from footfall.core.errors import InputError, RunError
from footfall.core.files import write_atomically
from footfall.core.machine import this_process
from footfall.core.reports import Process
from footfall.core.wire import from_json, to_json
from footfall.services.rpc.interfaces import RunControl

ANSWER_SECONDS = 70.0  # NFS may show either side an old listing for a minute
REFUSED = ".refused"


@dataclass(frozen=True)
class Request:
    learner: Process  # so that one which is left behind does not stop the next learner
    actors: int | None  # None: stop


def send(run_dir: Path, request: Request, seconds: float = ANSWER_SECONDS) -> None:
    """Returns once the learner has taken the request."""
    file, deadline = run_dir / f"request-{secrets.token_hex(8)}.json", time.monotonic() + seconds
    refusal = file.with_suffix(REFUSED)
    try:
        write_atomically(file, to_json(request))
    except OSError as error:
        raise InputError(
            f"the run is on {request.learner.host}, so it is asked through {run_dir}, which "
            f"cannot be written: {error.strerror}"
        ) from error
    try:
        while file.exists():
            if time.monotonic() > deadline:
                raise RunError(f"the learner on {request.learner.host} does not answer")
            time.sleep(0.1)
        if refusal.exists():
            raise InputError(refusal.read_text())
    finally:
        file.unlink(missing_ok=True)
        refusal.unlink(missing_ok=True)


def answer(run_dir: Path, control: RunControl) -> None:
    """Carry out the requests to this process."""
    for file in run_dir.glob("request-*.json"):
        with suppress(OSError, ValidationError):
            request = from_json(Request, file.read_bytes())
            if request.learner != this_process():
                continue
            try:
                control.stop() if request.actors is None else control.scale(request.actors)
            except InputError as refusal:
                write_atomically(file.with_suffix(REFUSED), str(refusal).encode())
            file.unlink()
