"""Checkpoints: one atomic file each, a model file with the rest of the learner's state added."""

import logging
import zlib
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import safetensors
from pydantic import ValidationError

from footfall.core.errors import InputError
from footfall.core.files import write_atomically
from footfall.core.model_file import Arrays, Model
from footfall.core.wire import from_json, to_json

log = logging.getLogger(__name__)

_STATE = "state."


@dataclass(frozen=True)
class Counters:
    """The learner's state, apart from tensors."""

    position: int = 0  # in the journal
    inherited: int = 0  # transitions there that came from another run
    updates: int = 0
    owed: float = 0.0
    seconds: float = 0.0
    episodes: int = 0
    stage: int = 0
    stage_began: int = 0
    received: dict[str, int] = field(default_factory=dict)
    unscored: tuple[str, ...] = ()  # checkpoints that the evaluator may not skip


@dataclass(frozen=True)
class Checkpoint:
    id: str
    model: Model
    tensors: Arrays
    counters: Counters


class Checkpoints:
    def __init__(self, run_dir: Path) -> None:
        self.folder = run_dir / "checkpoints"

    def ids(self) -> list[str]:
        stems = (file.stem for file in self.folder.glob("*.safetensors"))
        return sorted(filter(str.isdecimal, stems), key=int)

    def model(self, id: str) -> Model:
        return Model.read(self._file(id))

    def write(self, checkpoint: Checkpoint) -> None:
        self.folder.mkdir(exist_ok=True)
        data = checkpoint.model.encode(
            {_STATE + name: array for name, array in checkpoint.tensors.items()},
            counters=to_json(checkpoint.counters).decode(),
            checksum=_checksum(checkpoint),
        )
        write_atomically(self._file(checkpoint.id), data)

    def prune(self, keep: int, spare: Collection[str]) -> None:
        for id in self.ids()[:-keep]:
            if id not in spare:
                self._file(id).unlink()

    def newest_whole(self) -> Checkpoint | None:
        for id in reversed(self.ids()):
            try:
                return self._read(id)
            except (InputError, KeyError, ValidationError):
                log.warning("%s is damaged: going back to the checkpoint before it", self._file(id))
        return None

    def _read(self, id: str) -> Checkpoint:
        model = self.model(id)
        with safetensors.safe_open(self._file(id), "numpy") as file:
            metadata = file.metadata()
            names = [name for name in file.keys() if name.startswith(_STATE)]  # noqa: SIM118
            tensors = {name.removeprefix(_STATE): file.get_tensor(name) for name in names}
        checkpoint = Checkpoint(id, model, tensors, from_json(Counters, metadata["counters"]))
        if metadata["checksum"] != _checksum(checkpoint, metadata["counters"]):
            raise InputError("the checksum is wrong")
        return checkpoint

    def _file(self, id: str) -> Path:
        return self.folder / f"{int(id):06d}.safetensors"


def _checksum(checkpoint: Checkpoint, counters: str | None = None) -> str:
    checksum = zlib.crc32(counters.encode() if counters else to_json(checkpoint.counters))
    for arrays in (checkpoint.model.weights, checkpoint.tensors):
        for name in sorted(arrays):
            checksum = zlib.crc32(np.ascontiguousarray(arrays[name]).data, checksum)
    return f"{checksum:08x}"
