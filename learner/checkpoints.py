"""Checkpoints: one atomic file each, a model file with the rest of the learner's state added."""

import logging
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

import safetensors.numpy

from footfall.core.curriculum import TaskProgress
from footfall.core.errors import InputError, RunError
from footfall.core.files import write_atomically
from footfall.core.model_file import Arrays, Model, is_sealed, metadata_of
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
    earlier_stages: int = 0  # before `stage`, whose steps are still in the replay
    received: dict[str, int] = field(default_factory=dict)
    unscored: tuple[str, ...] = ()  # checkpoints that the evaluator may not skip
    tasks: dict[str, TaskProgress] = field(default_factory=dict)  # the curriculum's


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
        return Model.decode(self._bytes(id))

    def write(self, checkpoint: Checkpoint) -> None:
        self.folder.mkdir(exist_ok=True)
        data = checkpoint.model.encode(
            {_STATE + name: array for name, array in checkpoint.tensors.items()},
            counters=to_json(checkpoint.counters).decode(),
        )
        write_atomically(self._file(checkpoint.id), data)

    def prune(self, keep: int, spare: Collection[str]) -> None:
        for id in self.ids()[:-keep]:
            if id not in spare:
                self._file(id).unlink()

    def is_whole(self, id: str) -> bool:
        try:
            self._bytes(id)
        except InputError as error:
            log.warning("%s: going on without it", error)
            return False
        return True

    def newest_whole(self) -> Checkpoint | None:
        if (id := next(filter(self.is_whole, reversed(self.ids())), None)) is None:
            return None
        data = self._bytes(id)
        tensors = {
            name.removeprefix(_STATE): array
            for name, array in safetensors.numpy.load(data).items()
            if name.startswith(_STATE)
        }
        counters = from_json(Counters, metadata_of(data)["counters"])
        return Checkpoint(id, Model.decode(data), tensors, counters)

    def _bytes(self, id: str) -> bytes:
        try:
            data = self._file(id).read_bytes()
        except FileNotFoundError as error:
            raise InputError(f"{self._file(id)} is gone") from error
        except OSError as error:  # no sign of damage, and it may pass
            raise RunError(
                f"cannot read {self._file(id)}: {error.strerror}. If that lasts, move it away"
            ) from error
        if not is_sealed(data):
            raise InputError(f"{self._file(id)} is damaged")
        return data

    def _file(self, id: str) -> Path:
        return self.folder / f"{int(id):06d}.safetensors"
