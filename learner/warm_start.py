"""What a new run takes from other runs."""

from dataclasses import replace
from pathlib import Path

from footfall.core.config import StartConfig
from footfall.core.errors import InputError
from footfall.core.model_file import Model
from footfall.core.records import Chunk
from footfall.core.spaces import Spaces
from footfall.core.wire import encode_chunk
from footfall.learner.checkpoints import Checkpoints
from footfall.learner.journal import Journal


def check(start: StartConfig, spaces: Spaces) -> None:
    for path in filter(None, (start.model, start.teacher)):
        read_model(path, spaces)
    if start.replay:
        replay_stage(Path(start.replay).expanduser(), spaces)


def read_model(path: str, spaces: Spaces) -> Model:
    model = Model.read(Path(path).expanduser())
    _require_same(model.header.spaces, spaces, path)
    return model


def replay_stage(source: Path, spaces: Spaces) -> int:
    """The stage whose transitions the run in `source` holds."""
    checkpoints = Checkpoints(source)
    if not (ids := checkpoints.ids()) or not Journal(source).segments():
        raise InputError(f"start.replay: {source} is no run directory with a replay")
    header = checkpoints.model(ids[-1]).header
    _require_same(header.spaces, spaces, str(source))
    return header.origin.stage


def copy_replay(source: Path, journal: Journal, spaces: Spaces) -> None:
    stage = replay_stage(source, spaces)
    journal.drop_before(journal.position)  # an earlier copy that was interrupted
    for _, chunk in Journal(source).read(spaces):
        if chunk.label.stage == stage:
            copy = Chunk(replace(chunk.label, stage=0), chunk.transitions)
            journal.append(encode_chunk(copy), len(chunk.transitions))


def _require_same(theirs: Spaces, ours: Spaces, name: str) -> None:
    if difference := theirs.difference(ours):
        raise InputError(f"{name} does not fit this env: {difference}")
    if theirs.fields != ours.fields:
        raise InputError(
            f"{name} does not fit this env: its observation's keys are in another order"
        )
