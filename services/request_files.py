"""`stop` and `scale` through the run directory, for a learner whose port cannot be reached.

Whoever may write in the directory may ask. The learner answers by deleting the request.
"""

import secrets
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from footfall.core.config import MAX_ACTORS
from footfall.core.errors import InputError, RunError
from footfall.core.files import write_atomically
from footfall.core.reports import Process
from footfall.core.wire import from_json, to_json

ANSWER_SECONDS = 70.0  # NFS may show either side an old listing for a minute


@dataclass(frozen=True)
class Request:
    learner: Process  # so that one which is left behind does not stop the next learner
    actors: int | None  # None: stop


def check_actor_count(actors: int) -> int:
    if not 1 <= actors <= MAX_ACTORS:
        raise InputError(f"the actor count must be from 1 to {MAX_ACTORS}, not {actors}")
    return actors


def send(run_dir: Path, request: Request, seconds: float = ANSWER_SECONDS) -> None:
    """Returns once the learner has taken the request."""
    if request.actors is not None:
        check_actor_count(request.actors)
    file, deadline = run_dir / f"request-{secrets.token_hex(8)}.json", time.monotonic() + seconds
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
    finally:
        file.unlink(missing_ok=True)


def take(run_dir: Path, learner: Process) -> Iterator[Request]:
    for file in run_dir.glob("request-*.json"):
        with suppress(OSError, ValidationError, InputError):
            request = from_json(Request, file.read_bytes())
            if request.learner == learner:
                if request.actors is not None:
                    check_actor_count(request.actors)
                file.unlink()
                yield request
