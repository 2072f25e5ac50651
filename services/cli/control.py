"""`status`, `scale` and `stop`."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from footfall.services.cli.common import (
    RUNNING,
    STOPPED_EARLY,
    CaFile,
    Json,
    Run,
    TokenFile,
    answer,
    connect,
    directory_of,
)

if TYPE_CHECKING:
    from rich.table import Table

    from footfall.core.reports import Status


def status(
    run: Run,
    exit_code: Annotated[
        bool,
        Option(
            "--exit-code",
            help=f"Exit with {STOPPED_EARLY} if the run stopped early, {RUNNING} if it is running.",
        ),
    ] = False,
    token_file: TokenFile = None,
    ca_file: CaFile = None,
    as_json: Json = False,
) -> None:
    """Show how a run is doing, or how it ended."""
    from footfall.core.wire import to_plain
    from footfall.services.progress_files import read_status

    if directory := directory_of(run):
        found = read_status(directory)
    else:
        with connect(run, token_file, ca_file) as client:
            found = client.status()
    answer(as_json, to_plain(found) if as_json else None, None if as_json else _table(found))
    if exit_code and not found.finished:
        raise Exit(RUNNING if found.running else STOPPED_EARLY)


def _table(found: Status) -> Table:
    from footfall.services.display import table

    if found.stopped_by and not found.finished:
        found = replace(found, activity=f"stopped early, by {found.stopped_by}")
    words = table(found)
    places = {"host": found.learner.host, "gRPC": found.address, "metrics": found.metrics_url}
    for name, value in places.items():
        if value:
            words.add_row(name, value.replace("[", r"\["))
    return words


def scale(
    run: Run,
    actors: Annotated[int, Argument(metavar="N")],
    token_file: TokenFile = None,
    ca_file: CaFile = None,
    as_json: Json = False,
) -> None:
    """Change a live run's number of actors."""
    if not _asked_through_directory(run, actors):
        with connect(run, token_file, ca_file) as client:
            client.scale(actors)
    answer(as_json, {"actors": actors}, f"Scaling to {actors} actors.")


def stop(
    run: Run, token_file: TokenFile = None, ca_file: CaFile = None, as_json: Json = False
) -> None:
    """Have a live run save, score its last checkpoint, and end."""
    if not _asked_through_directory(run, None):
        with connect(run, token_file, ca_file) as client:
            client.stop()
    answer(as_json, {"stopping": True}, "Stopping.")


def _asked_through_directory(run: str, actors: int | None) -> bool:
    """For a run on another host. Its address may be a loopback one, and here another run's."""
    from footfall.core.machine import this_process
    from footfall.services.progress_files import read_status

    if (directory := directory_of(run)) is None:
        return False
    found = read_status(directory)
    if not found.running or found.learner.host == this_process().host:
        return False
    from footfall.services.request_files import Request, send

    send(directory, Request(found.learner, actors))
    return True
