"""Each evaluation episode as a line of JSON, in two files of bounded size."""

import json
import logging
import os
from collections.abc import Sequence
from pathlib import Path

from footfall.core.scores import Episode, ZooEntry

log = logging.getLogger(__name__)

FAULT_CHARACTERS = 200


class EpisodeLog:
    def __init__(self, folder: Path, megabytes: float) -> None:
        self._file, self._older = folder / "episodes.jsonl", folder / "episodes.1.jsonl"
        self._file_bytes = int(megabytes * 10**6) // 2

    def write(
        self, challenger: ZooEntry, model: str, part: str, episodes: Sequence[Episode]
    ) -> None:
        """`model` played them, in this part of the challenger's evaluation."""
        if not self._file_bytes:
            return
        context = {
            "challenger": challenger.id,
            "stage": challenger.stage,
            "steps": challenger.steps,
        }
        context |= {"part": part, "model": model}
        lines = [
            json.dumps(
                context | vars(each) | {"fault": each.fault and each.fault[:FAULT_CHARACTERS]}
            )
            for each in episodes
        ]
        try:
            self._append([f"{line}\n".encode() for line in lines])
        except OSError as error:  # scores matter more than their log
            log.warning("cannot write %s: %s", self._file, error.strerror)

    def _append(self, lines: Sequence[bytes]) -> None:
        size, batch = self._whole_bytes(), list[bytes]()
        for line in (line for line in lines if len(line) <= self._file_bytes):
            if size + len(line) > self._file_bytes:
                self._flush(batch)
                self._file.replace(self._older)
                size, batch = 0, []
            batch.append(line)
            size += len(line)
        self._flush(batch)

    def _flush(self, lines: Sequence[bytes]) -> None:
        with self._file.open("ab") as file:
            file.writelines(lines)

    def _whole_bytes(self) -> int:
        """The file's size, once a line that a kill has torn is gone."""
        with self._file.open("a+b") as file:
            if size := file.seek(0, os.SEEK_END):
                file.seek(size - 1)
                if file.read(1) != b"\n":
                    file.seek(0)
                    size = file.truncate(file.read().rfind(b"\n") + 1)
            return size
