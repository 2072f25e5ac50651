"""The model zoo: a folder of model files, and an index that one process writes and any reads."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import ValidationError

from footfall.core.env_config import EnvConfig
from footfall.core.errors import InputError, RunError, nearest
from footfall.core.evaluation_config import ZooConfig
from footfall.core.files import PARTIAL, remove_partial_files, write_atomically
from footfall.core.model_file import Model, Origin
from footfall.core.scores import Record, Scores, ZooEntry
from footfall.core.wire import from_json, to_json
from footfall.evaluator.ranking import holders

log = logging.getLogger(__name__)

ZOO_FORMAT = 1


@dataclass(frozen=True)
class _Index:
    run: str = ""
    entries: tuple[ZooEntry, ...] = ()  # oldest first; the last one scored is always here
    format: int = ZOO_FORMAT


class Zoo:
    def __init__(self, run_dir: Path) -> None:
        self.folder = run_dir / "zoo"
        self._index_file = self.folder / "index.json"

    @property
    def run(self) -> str:
        """The id of the run whose models these are; empty while there are none."""
        return self._index().run

    def entries(self) -> list[ZooEntry]:
        return list(self._index().entries)

    def find(self, by: Record | None = None, id: str | None = None) -> ZooEntry:
        """An entry by its id, or the holder of a record of the latest stage, or the best."""
        entries = self.entries()
        if not entries:
            raise InputError("the zoo is empty: no checkpoint has been scored yet")
        if id == "last":
            return entries[-1]
        if id is not None:
            by_id = {entry.id: entry for entry in entries}
            if (entry := by_id.get(id.zfill(6))) is None:
                raise InputError(f"the zoo has no model {id!r}{nearest(id, by_id)}")
            return entry
        held = latest_records(entries)
        if by is None:
            return held.get("success_rate") or held.get("shaping_reward") or entries[-1]
        if by not in held:
            why = "has a low enough fall rate" if by == "env_reward" else f"has a {by}"
            raise InputError(f"no model holds the {by} record: none {why}")
        return held[by]

    def model(self, id: str) -> bytes:
        return self.file(self.find(id=id).id).read_bytes()

    def add(self, run: str, entry: ZooEntry, model: bytes, config: ZooConfig) -> None:
        before = self.entries()
        entries = _with(before, entry, config)
        self.folder.mkdir(parents=True, exist_ok=True)
        write_atomically(self.file(entry.id), model)
        write_atomically(self._index_file, to_json(_Index(run, tuple(entries))))
        # A file outlives its entry by one addition, for readers that hold the earlier index.
        needed = {each.id for each in (*before, *entries)}
        for file in self._files():
            if file.stem not in needed:
                file.unlink()
        remove_partial_files(self.folder)

    def sources_behind(self, stage: int, env: EnvConfig, seeds: Sequence[int]) -> dict[str, str]:
        """The hashes of the files behind its latest scores. Refuses other settings than theirs."""
        for entry in reversed(self.entries()):
            if entry.complete and entry.shaping_reward is not None:
                try:
                    header = Model.read(self.file(entry.id)).header
                except InputError:
                    continue
                if entry.seeds != tuple(seeds) or (entry.stage == stage and header.env != env):
                    raise InputError(
                        f"the models in {self.folder} were scored with another evaluation.seed, "
                        "episodes or env, so new scores would not compare"
                    )
                return header.sources
        return {}

    def refuse_if_foreign(self) -> None:
        """For a folder that no run vouches for."""
        if self.folder.exists() and not self.folder.is_dir():
            raise InputError(f"{self.folder} is a file, not a zoo: choose another run_dir")
        if all(file.name.endswith(PARTIAL) for file in self.folder.glob("*")):
            return
        with suppress(RunError):
            if self.run:
                return
        for file in self._files():
            with suppress(InputError):
                if Model.read(file).header.scores:
                    return
        raise InputError(f"{self.folder} is not empty, and is no zoo: choose another run_dir")

    def mend(self, config: ZooConfig, episodes: int) -> None:
        """Rebuild a damaged or missing index from the scores in the models' own headers."""
        with suppress(RunError):
            if self.entries() or not self._files():
                return
        log.warning("%s is damaged or missing: rebuilding it from the models", self._index_file)
        run, entries = "", list[ZooEntry]()
        for file in self._files():
            with suppress(InputError):
                if (header := Model.read(file).header).scores:
                    entry = entry_of(header.origin, header.scores, episodes)
                    run, entries = header.origin.run, _with(entries, entry, config)
        write_atomically(self._index_file, to_json(_Index(run, tuple(entries))))

    def file(self, id: str) -> Path:
        return self.folder / f"{int(id):06d}.safetensors"

    def _files(self) -> list[Path]:
        found = self.folder.glob("[0-9]" * 6 + "*.safetensors")
        return sorted((file for file in found if file.stem.isdigit()), key=lambda f: int(f.stem))

    def _index(self) -> _Index:
        try:
            index = from_json(_Index, self._index_file.read_bytes())
        except FileNotFoundError:
            return _Index()
        except ValidationError as error:
            raise RunError(f"{self._index_file} is damaged: resuming the run mends it") from error
        if index.format > ZOO_FORMAT:
            raise InputError(f"{self.folder} has zoo format {index.format}: upgrade footfall")
        return index


def entry_of(origin: Origin, scores: Scores, episodes: int) -> ZooEntry:
    """The entry of a checkpoint that was to be scored on this many episodes."""
    return ZooEntry(
        **vars(scores),
        id=origin.checkpoint,
        stage=origin.stage,
        steps=origin.steps,
        updates=origin.updates,
        seconds=origin.seconds,
        complete=scores.episodes == episodes,
    )


def _with(before: list[ZooEntry], entry: ZooEntry, config: ZooConfig) -> list[ZooEntry]:
    # The previous entry was here only for being the last, unless it took a record.
    entries = [*before[:-1], *(last for last in before[-1:] if last.records), entry]
    held = holders([each for each in entries if each.stage == entry.stage], config)
    entries = [
        replace(each, records=tuple(record for record, id in held.items() if id == each.id))
        if each.stage == entry.stage
        else each
        for each in entries
    ]
    former = [each.id for each in entries[:-1] if not each.records]
    dropped = set(former[: max(0, len(former) - config.keep)])
    return [each for each in entries if each.id not in dropped]


def latest_records(entries: list[ZooEntry]) -> dict[Record, ZooEntry]:
    """The holders in the latest stage that has any."""
    stage = max((entry.stage for entry in entries if entry.records), default=None)
    return {record: entry for entry in entries if entry.stage == stage for record in entry.records}
