"""`status`, `scale` and `stop`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

from typer import Argument

from footfall.services.cli.common import CaFile, Json, Run, TokenFile, answer, connect, directory_of

if TYPE_CHECKING:
    from rich.table import Table

    from footfall.core.reports import Status


def status(
    run: Run, token_file: TokenFile = None, ca_file: CaFile = None, as_json: Json = False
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


def _table(found: Status) -> Table:
    from footfall.services.display import table

    words = table(found)
    for name, value in (("gRPC", found.address), ("metrics", found.metrics_url)):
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
    with connect(run, token_file, ca_file) as client:
        client.scale(actors)
    answer(as_json, {"actors": actors}, f"Scaling to {actors} actors.")


def stop(
    run: Run, token_file: TokenFile = None, ca_file: CaFile = None, as_json: Json = False
) -> None:
    """Have a live run save, score its last checkpoint, and end."""
    with connect(run, token_file, ca_file) as client:
        client.stop()
    answer(as_json, {"stopping": True}, "Stopping.")
