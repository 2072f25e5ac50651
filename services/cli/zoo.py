"""`zoo list` and `zoo fetch`."""

from __future__ import annotations

from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from footfall.core.errors import InputError, nearest
from footfall.core.files import OutputFile
from footfall.core.scores import RECORDS, ZooEntry
from footfall.services.cli.common import CaFile, Json, Run, TokenFile, answer, connect, directory_of
from footfall.services.starts import first_to_pass
from footfall.services.tables import estimates, info_columns, return_style, text_table
from footfall.services.task_tables import MOST_MODELS, tasks_of_several

if TYPE_CHECKING:
    from footfall.services.rpc.interfaces import ZooShelf

_STYLES = {"id": "", "stage": "", "steps": ",", "seconds": ",.0f", "episodes": ""}
_STYLES |= {"shaping_reward": "", "env_reward": "", "fall_rate": ".0%"}
_STYLES |= {"success_rate": ".0%", "held_out_success_rate": ".0%", "length": ".0f", "faults": ""}


def list_entries(
    run: Run, token_file: TokenFile = None, ca_file: CaFile = None, as_json: Json = False
) -> None:
    """List the models that a run has kept, with 95% intervals, and why each is there."""
    from footfall.core.wire import to_plain

    with _open(run, token_file, ca_file) as zoo:
        entries = zoo.entries()
    answer(as_json, to_plain(entries), "" if as_json else _table(entries))


def fetch(
    run: Run,
    out: Annotated[Path, Option(metavar="FILE", help="Where to write the model.")],
    by: Annotated[str | None, Option(metavar="|".join(RECORDS), help="A record's holder.")] = None,
    id: Annotated[str | None, Option(metavar="ID|last", help="One model of the list.")] = None,
    stage: Annotated[
        int | None,
        Option(metavar="N", help="That stage's best; in a backward run, the model that passed it."),
    ] = None,
    force: Annotated[bool, Option("--force", help="Replace FILE, whatever it is.")] = False,
    token_file: TokenFile = None,
    ca_file: CaFile = None,
    as_json: Json = False,
) -> None:
    """Copy a model out of the zoo: the best, unless an option says which."""
    from footfall.core.model_file import Model
    from footfall.core.wire import to_plain

    if by is not None and by not in RECORDS:
        raise InputError(f"--by cannot be {by!r}{nearest(by, RECORDS)}")
    if by and id:
        raise InputError("give --by or --id, not both")
    if stage is not None and (by or id):
        raise InputError(f"give --stage or {'--by' if by else '--id'}, not both")
    OutputFile(out, force=True)  # refuses a bad place before the download
    with _open(run, token_file, ca_file) as zoo:
        entry = zoo.find(by, id) if stage is None else _of_stage(zoo.entries(), stage)
        model = Model.decode(data := zoo.model(entry.id), f"the zoo's model {entry.id}")
    OutputFile(out, force=force or _is_from(out, model.header.origin.run)).write(data)
    words = f"Wrote model {entry.id} to {out}."
    if entry.start:
        words += f" Its episodes start at reset step {entry.start.reset_step:,}."
    if entry.solved and entry.solved != entry.start:
        words += f" It passed from step {entry.solved.reset_step:,} too."
    answer(as_json, {**to_plain(entry), "path": str(out)}, words)


def _of_stage(entries: list[ZooEntry], stage: int) -> ZooEntry:
    from footfall.evaluator.zoo import best_of, latest_records

    if stage < 0:
        raise InputError(f"--stage must be at least 0, not {stage}")
    if any(each.start for each in entries):
        if entry := first_to_pass(entries, stage):
            return entry
        passed = [each.solved.stage for each in entries if each.solved]
        hint = f": the furthest that one has is {max(passed)}" if passed else ""
        raise InputError(f"no model in the zoo has passed stage {stage}{hint}")
    if entry := best_of(latest_records([each for each in entries if each.stage == stage])):
        return entry
    raise InputError(f"no model in the zoo holds a record of stage {stage}")


def _is_from(file: Path, run: str) -> bool:
    from footfall.core.model_file import Model

    try:
        return bool(run) and Model.read(file).header.origin.run == run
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
    if not entries:
        return "The zoo is empty."
    columns: dict[str, list[str]] = {}
    is_backward = any(entry.start for entry in entries)
    for name, style in _STYLES.items():
        values = [getattr(entry, name) for entry in entries]
        if name == "stage" and is_backward:
            columns |= _starts(entries)
        elif any(values) or (name not in ("stage", "faults") and set(values) != {None}):
            spans = [name != "length" and getattr(e, f"{name}_interval", None) for e in entries]
            style = return_style(values) if name.endswith("reward") else style
            columns[name] = estimates(values, [span or (None, None) for span in spans], style)
    columns |= dict(info_columns(entries))
    passed = [f"from step {e.solved.reset_step:,}" if e.solved else "" for e in entries]
    words = ({"passed": passed} if is_backward else {}) | {
        "records": [
            ", ".join(
                record + "?" * (record in entry.contested)
                for record in dict.fromkeys(entry.records + entry.contested)
            )
            for entry in entries
        ],
        "origin": [entry.origin for entry in entries],
        "why": [entry.why for entry in entries],
    }
    return "\n\n".join(filter(None, [text_table(columns | words, left=words), _tasks(entries)]))


def _starts(entries: list[ZooEntry]) -> dict[str, list[str]]:
    starts = [entry.start for entry in entries]
    style = return_style(each.target for each in starts if each)
    return {
        "stage": [str(entry.stage) for entry in entries],
        "reset_step": [f"{each.reset_step:,}" if each else "-" for each in starts],
        "target": [format(each.target, style) if each else "-" for each in starts],
    }


def _tasks(entries: list[ZooEntry]) -> str:
    """Of the newest record holders, and the last model."""
    shown = [each for each in entries if each.records or each is entries[-1]][-MOST_MODELS:]
    return tasks_of_several("id", [each.id for each in shown], shown)
