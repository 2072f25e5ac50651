"""The model zoo: a folder of model files, and an index that one process writes and any reads."""

import logging
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import ValidationError

from footfall.core.env_config import EnvConfig
from footfall.core.errors import InputError, RunError, nearest
from footfall.core.evaluation_config import ZooConfig
from footfall.core.files import PARTIAL, remove_partial_files, write_atomically
from footfall.core.model_file import Model, Origin, metadata_of
from footfall.core.scores import RECORDS, Episode, Record, Scores, ZooEntry
from footfall.core.wire import from_json, to_json
from footfall.evaluator.ranking import ranks
from footfall.evaluator.reasons import LAST, Result, in_words

log = logging.getLogger(__name__)

ZOO_FORMAT = 1
_LABEL = "zoo"  # in a model file's metadata


@dataclass(frozen=True)
class _Index:
    run: str = ""
    entries: tuple[ZooEntry, ...] = ()  # oldest first; the last one scored is always here
    format: int = ZOO_FORMAT


@dataclass(frozen=True)
class _Label:
    """What a model's file says of its entry, so that the index can be rebuilt."""

    run: str
    entry: ZooEntry  # with the records that it took
    episodes: tuple[Episode, ...]  # on the fixed seeds, for challengers to be screened against


class Zoo:
    def __init__(self, run_dir: Path) -> None:
        self.folder = run_dir / "zoo"
        self._index_file = self.folder / "index.json"

    @property
    def run(self) -> str:
        """The id of the run whose models these are; empty while there are none."""
        return self._index().run

    def entries(self) -> list[ZooEntry]:
        index = self._index()
        return [
            each if each.why else _described(each, index.run, is_last=each is index.entries[-1])
            for each in index.entries
        ]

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
            return best_of(held) or entries[-1]
        if by not in held:
            why = "has a low enough fall rate" if by == "env_reward" else f"has a {by}"
            raise InputError(f"no model holds the {by} record: none {why}")
        return held[by]

    def model(self, id: str) -> bytes:
        return self.file(self.find(id=id).id).read_bytes()

    def read(self, id: str) -> tuple[Model, Sequence[Episode]]:
        """A model, and its episodes on the fixed seeds if its file has them."""
        model, label = _unpack(self.file(id))
        return model, label.episodes if label else ()

    def ranked(self, entry: ZooEntry, config: ZooConfig) -> ZooEntry:
        """The entry with the records that its scores alone would take."""
        return _ranked(self.entries(), entry, config)

    def add(self, run: str, entry: ZooEntry, model: bytes, config: ZooConfig) -> None:
        """The entry takes the records that it lists. It replaces a last one of the same id."""
        self.folder.mkdir(parents=True, exist_ok=True)
        write_atomically(self.file(entry.id), model)
        self.amend(run, entry, config)

    def amend(self, run: str, entry: ZooEntry, config: ZooConfig) -> None:
        before = self.entries()
        entries = _with(before, entry, config)
        write_atomically(self._index_file, to_json(_Index(run, tuple(entries))))
        if before and before[-1].id == entry.id:
            return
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
                is_peer = entry.stage == stage  # another stage may have other tasks, and so seeds
                seeds_differ = entry.seeds != tuple(seeds) and (is_peer or not entry.tasks)
                if seeds_differ or (is_peer and header.env != env):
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
        """Rebuild a damaged or missing index from what the models' own files say."""
        with suppress(RunError):
            if self.entries() or not self._files():
                return
        log.warning("%s is damaged or missing: rebuilding it from the models", self._index_file)
        run, entries = "", list[ZooEntry]()
        for file in self._files():
            with suppress(InputError):
                model, label = _unpack(file)
                if label:
                    run, entries = label.run, _with(entries, label.entry, config)
                elif (header := model.header).scores:
                    entry = _ranked(
                        entries, entry_of(header.origin, header.scores, episodes), config
                    )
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
        origin=_origin_in_words(origin),
    )


def pack(model: Model, run: str, entry: ZooEntry, episodes: Sequence[Episode]) -> bytes:
    """The file of a model that enters a zoo."""
    return model.encode(None, **{_LABEL: to_json(_Label(run, entry, tuple(episodes))).decode()})


def _unpack(file: Path) -> tuple[Model, _Label | None]:
    try:
        model = Model.decode(data := file.read_bytes(), str(file))
        text = metadata_of(data).get(_LABEL)
        return model, from_json(_Label, text) if text else None
    except (FileNotFoundError, ValidationError) as error:
        raise InputError(f"{file} is missing or damaged") from error


def _origin_in_words(origin: Origin) -> str:
    run = origin.run and f"run {origin.run[:8]}"
    return ", ".join(filter(None, [run, origin.note])) or "unknown"


def _described(entry: ZooEntry, run: str, *, is_last: bool) -> ZooEntry:
    """For an entry that was stored without words."""
    why = "was the best on the fixed seeds" if entry.records or not is_last else LAST
    return replace(entry, why=why, origin=entry.origin or _origin_in_words(Origin(run)))


def _ranked(before: list[ZooEntry], entry: ZooEntry, config: ZooConfig) -> ZooEntry:
    """Of equals, the earlier keeps the record."""
    results: dict[Record, Result] = {}
    held = {r: each for each in before if each.stage == entry.stage for r in each.records}
    for record, rank in ranks(entry, config).items() if entry.complete else ():
        if record not in held and getattr(entry, record) is None:
            continue
        holder = held.get(record, None if record == "env_reward" else held.get("shaping_reward"))
        if holder is None or rank > ranks(holder, config).get(record, ()):
            results[record] = Result(True, "fixed seeds", holder.id if holder else None)
    return replace(entry, records=tuple(results), why=in_words(results) or LAST)


def _with(before: list[ZooEntry], entry: ZooEntry, config: ZooConfig) -> list[ZooEntry]:
    # The previous entry was here only for being the last, unless it took a record or passed.
    kept = (e for e in before[-1:] if (e.records or e.solved) and e.id != entry.id)
    entries = [*before[:-1], *kept]
    # Some envs mention a fall or a success only when there is one. Until then all had tied.
    held = {r for e in entries if e.stage == entry.stage for r in (*e.records, *e.contested)}
    new_rates = {r for r in RECORDS if r.endswith("_rate") and getattr(entry, r) is not None} - held
    for index, each in enumerate(entries):
        if each.stage == entry.stage and (claims := {*each.records, *each.contested}):
            claims |= new_rates if "shaping_reward" in claims else set()
            entries[index] = _challenged(each, claims & ranks(each, config).keys(), entry)
    entries.append(replace(entry, records=tuple(r for r in RECORDS if r in entry.records)))
    former = [e.id for e in entries[:-1] if not (e.records or e.contested or e.solved)]
    dropped = set(former[: max(0, len(former) - config.keep)])
    return [each for each in entries if each.id not in dropped]


def _challenged(holder: ZooEntry, claims: Collection[str], entry: ZooEntry) -> ZooEntry:
    """A record that the entry holds before its duel is still the holder's to win back."""
    taken = [record for record in RECORDS if record in claims and record in entry.records]
    lost = ", ".join(record for record in taken if record not in entry.contested)
    return replace(
        holder,
        records=tuple(record for record in RECORDS if record in claims and record not in taken),
        contested=tuple(record for record in taken if record in entry.contested),
        why=holder.why + (f"; lost {lost} to {entry.id}" if lost else ""),
    )


def best_of(holders: Mapping[Record, ZooEntry]) -> ZooEntry | None:
    return holders.get("success_rate") or holders.get("shaping_reward")


def latest_records(entries: list[ZooEntry]) -> dict[Record, ZooEntry]:
    """The holders in the latest stage that has any."""
    stage = max((entry.stage for entry in entries if entry.records), default=None)
    return {record: entry for entry in entries if entry.stage == stage for record in entry.records}
