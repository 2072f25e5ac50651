"""What a new run takes from other runs."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from footfall.core.config import StartConfig
from footfall.core.errors import InputError
from footfall.core.model_file import Model, Origin
from footfall.core.records import Chunk
from footfall.core.spaces import Spaces
from footfall.core.wire import encode_chunk
from footfall.learner.checkpoints import Checkpoint, Checkpoints
from footfall.learner.journal import Journal

_EXPERTS = "scripted experts"


def check(start: StartConfig, spaces: Spaces) -> None:
    for path in filter(None, (start.model, start.teacher)):
        read_model(path, spaces)
    if start.replay:
        replay_checkpoint(Path(start.replay).expanduser(), spaces)


def note(start: StartConfig, sources: Iterable[Origin]) -> str:
    """What a run learns from, other than its own steps. A source's use of experts is its too."""
    files = {"model": start.model, "replay": start.replay, "teacher": start.teacher}
    notes = [f"{kind} {Path(path).name}" for kind, path in files.items() if path]
    experts = start.experts or any(_EXPERTS in each.note.split("; ") for each in sources)
    return "; ".join(notes + [_EXPERTS] * experts)


def read_model(path: str, spaces: Spaces) -> Model:
    model = Model.read(Path(path).expanduser())
    _require_same(model.header.spaces, spaces, path)
    return model


def replay_checkpoint(source: Path, spaces: Spaces) -> Checkpoint:
    """The newest of the run in `source`, which says what its replay holds."""
    if not (checkpoint := Checkpoints(source).newest_whole()) or not Journal(source).segments():
        raise InputError(f"start.replay: {source} is no run directory with a replay")
    _require_same(checkpoint.model.header.spaces, spaces, str(source))
    return checkpoint


def copy_replay(source: Path, journal: Journal, spaces: Spaces) -> Origin:
    checkpoint = replay_checkpoint(source, spaces)
    origin = checkpoint.model.header.origin
    journal.drop_before(journal.position)  # an earlier copy that was interrupted
    for _, chunk in Journal(source).read(spaces):
        if 0 <= origin.stage - chunk.label.stage <= checkpoint.counters.earlier_stages:
            copy = Chunk(replace(chunk.label, stage=0), chunk.transitions)
            journal.append(encode_chunk(copy), len(chunk.transitions))
    return origin


def _require_same(theirs: Spaces, ours: Spaces, name: str) -> None:
    if difference := theirs.difference(ours):
        raise InputError(f"{name} does not fit this env: {difference}")
    if theirs.fields != ours.fields:
        raise InputError(
            f"{name} does not fit this env: its observation's keys are in another order"
        )
