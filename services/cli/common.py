"""What the commands share: options, the way to a run, and the way out for their results."""

from __future__ import annotations

import json
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from footfall.core.errors import InputError

if TYPE_CHECKING:
    from footfall.services.rpc.client import Client

STOPPED_EARLY, RUNNING = 3, 4  # exit statuses, for those who ask for them

Json = Annotated[bool, typer.Option("--json", help="Print one JSON value.")]
Run = Annotated[
    str, typer.Argument(metavar="RUN", help="A run directory, or a service's HOST:PORT.")
]
Env = Annotated[str | None, typer.Option(metavar="ID", help="A Gymnasium id, or module:Id.")]
Set = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Any setting; repeatable.")
]
TokenFile = Annotated[
    Path | None, typer.Option(help="Holds the service's token. Default: $FOOTFALL_TOKEN.")
]
Force = Annotated[bool, typer.Option("--force", help="Replace files that exist.")]
ExitCode = Annotated[
    bool, typer.Option("--exit-code", help=f"Exit with {STOPPED_EARLY} if the run stopped early.")
]
CaFile = Annotated[Path | None, typer.Option(help="Use TLS, and trust this certificate.")]


def given(**options: Any) -> dict[str, Any]:
    return {key: value for key, value in options.items() if value is not None}


def answer(as_json: bool, plain: Any, words: Any) -> None:
    """Print a command's result. `words` is text, or something that rich can draw."""
    if as_json:
        print(json.dumps(plain))
    elif isinstance(words, str):
        print(words)
    else:
        from rich.console import Console

        Console(width=None if sys.stdout.isatty() else 200).print(words)


@contextmanager
def stdout_kept_clean() -> Iterator[None]:
    """Sends what simulators print, from C too, to stderr."""
    sys.stdout.flush()
    stdout = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        import ctypes

        sys.stdout.flush()
        ctypes.CDLL(None).fflush(None)
        os.dup2(stdout, 1)
        os.close(stdout)


def directory_of(run: str) -> Path | None:
    """The run's directory, or none if `run` is an address."""
    path = Path(run).expanduser()
    if path.is_dir():
        return path
    if re.fullmatch(r"[^/]+:\d+", run):
        return None
    raise InputError(f"{run} is neither a run directory nor HOST:PORT")


def connect(run: str, token_file: Path | None, ca_file: Path | None) -> Client:
    """A client of the live service that `run` names."""
    from footfall.services.progress_files import read_status
    from footfall.services.rpc.client import Client
    from footfall.services.rpc.credentials import read_token, with_run_token

    if (directory := directory_of(run)) is None:
        token = read_token(token_file) if token_file else os.environ.get("FOOTFALL_TOKEN")
        return Client(run, token, ca_file)

    from footfall.core.deployment import ServiceConfig
    from footfall.services.settings.sources import Sources

    if (address := read_status(directory).address) is None:
        raise InputError(f"{run} is not running")
    stored = directory / "config.yaml"
    service = Sources(str(stored)).config().service if stored.exists() else ServiceConfig()
    return Client.between_roles(address, with_run_token(service, directory))
