"""`zoo list` and `zoo fetch`."""

from __future__ import annotations

from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from footfall.core.errors import InputError, nearest
from footfall.core.files import write_atomically
from footfall.core.scores import RECORDS, ZooEntry
from footfall.services.cli.common import CaFile, Json, Run, TokenFile, answer, connect, directory_of

if TYPE_CHECKING:
    from footfall.services.rpc.interfaces import ZooShelf


def list_entries(
    run: Run, token_file: TokenFile = None, ca_file: CaFile = None, as_json: Json = False
) -> None:
    """List the models that a run has kept, with their scores and records."""
    with _open(run, token_file, ca_file) as zoo:
        entries = zoo.entries()
    answer(as_json, [vars(entry) for entry in entries], "" if as_json else _table(entries))


def fetch(
    run: Run,
    out: Annotated[Path, Option(metavar="FILE", help="Where to write the model.")],
    by: Annotated[str | None, Option(metavar="|".join(RECORDS), help="A record's holder.")] = None,
    id: Annotated[str | None, Option(metavar="ID|last", help="One model of the list.")] = None,
    force: Annotated[bool, Option("--force", help="Replace FILE, whatever it is.")] = False,
    token_file: TokenFile = None,
    ca_file: CaFile = None,
    as_json: Json = False,
) -> None:
    """Copy a model out of the zoo: the best, unless an option says which."""
    from footfall.core.model_file import Model

    if by is not None and by not in RECORDS:
        raise InputError(f"--by cannot be {by!r}{nearest(by, RECORDS)}")
    if by and id:
        raise InputError("give --by or --id, not both")
    if out.is_dir():
        raise InputError(f"--out takes a file's name, and {out} is a directory")
    with _open(run, token_file, ca_file) as zoo:
        entry = zoo.find(by, id)
        model = Model.decode(data := zoo.model(entry.id), f"the zoo's model {entry.id}")
    try:
        if (
            out.exists()
            and out.stat().st_size
            and not force
            and not _is_from(out, model.header.origin.run)
        ):
            raise InputError(f"{out} exists, and is no model of this run: --force replaces it")
        out.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(out, data)
    except OSError as error:
        raise InputError(f"cannot write {out}: {error.strerror}") from error
    answer(as_json, {**vars(entry), "path": str(out)}, f"Wrote model {entry.id} to {out}.")


def _is_from(file: Path, run: str) -> bool:
    from footfall.core.model_file import Model

    try:
        return Model.read(file).header.origin.run == run
    except InputError:
        return False


def _open(
    run: str, token_file: Path | None, ca_file: Path | None
) -> AbstractContextManager[ZooShelf]:
    from footfall.evaluator.zoo import Zoo

    if (directory := directory_of(run)) is None:
        return connect(run, token_file, ca_file)
    zoo = Zoo(directory)
    if not (
        zoo.folder.is_dir()
        or any((directory / name).exists() for name in ("footfall.lock", "run.json"))
    ):
        raise InputError(f"{run} is no run directory")
    return nullcontext(zoo)


def _table(entries: list[ZooEntry]) -> str:
    """Plain columns: rich would take seconds to lay out a thousand rows."""
    if not entries:
        return "The zoo is empty."
    formats = {"id": "", "stage": "", "steps": ",", "seconds": ",.0f", "episodes": ""}
    formats |= {"shaping_reward": ",.1f", "env_reward": ",.1f", "fall_rate": ".0%"}
    formats |= {"success_rate": ".0%", "length": ".0f", "faults": ""}
    columns = []
    for name, style in formats.items():
        values = [getattr(entry, name) for entry in entries]
        if any(value is not None for value in values):
            cells = [name, *("-" if value is None else format(value, style) for value in values)]
            width = max(map(len, cells))
            columns.append([cell.rjust(width) for cell in cells])
    columns.append(["records", *(", ".join(entry.records) for entry in entries)])
    return "\n".join("  ".join(row).rstrip() for row in zip(*columns, strict=True))
