"""Finds the models that a command's paths mean: files, runs, and folders of either."""

import logging
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import filterfalse, islice
from os.path import exists, isdir, isfile  # unlike those of Path before 3.14, these never raise
from pathlib import Path
from typing import Any

from footfall.core.config import Config
from footfall.core.env_config import EnvConfig
from footfall.core.errors import InputError
from footfall.core.model_file import Header, Model
from footfall.core.wire import to_plain
from footfall.services.progress_files import read_status
from footfall.services.run_directory import RunDirectory, RunRecord
from footfall.services.settings.conditions import Condition, Filter
from footfall.services.tables import printable

log = logging.getLogger(__name__)

SUFFIX = ".safetensors"
HELD_CHECKPOINTS = 4  # of each live run: its oldest, which it deletes within seconds

Where = Iterable[str] | Mapping[str, Any]


@dataclass(frozen=True)
class Found:
    """Where a model should be. Only reading it shows whether it is one."""

    path: Path
    held: Model | None = None

    def read(self) -> Model:
        return self.held or Model.read(self.path)

    def env(self, header: Header) -> EnvConfig:
        """A run's checkpoint is scored in the env that the run evaluates in, as its zoo's are."""
        config = _run_config(self.path, header)
        if config and self.path.absolute().parent.name == "checkpoints":
            return config.evaluation.env.apply(header.env)
        return header.env


def find_models(
    paths: Sequence[Path], every: int = 1, most: int | None = None, where: Where = ()
) -> list[Found]:
    """Of each series, those that meet `where`; of those, every k-th and at most `most`.

    A series is a run's models, a folder's own files, or the files that `paths` names. Counting
    starts at its end, so the newest is always taken.
    """
    for name, value in ("--every", every), ("--max", most):
        if value is not None and value < 1:
            raise InputError(f"{name} must be at least 1, not {value}")
    if not paths:
        raise InputError("name a model file, a run directory, or a folder of them")
    _record.cache_clear()
    wanted = Filter(_conditions(where))
    paths = [path.expanduser() for path in paths]
    named = list(filterfalse(isdir, paths))
    seen = {path.resolve() for path in named}
    all_series = [named]
    for folder in filter(isdir, paths):
        all_series += _series_under(folder, seen)
    if not any(all_series):
        raise InputError(f"there is no model (*{SUFFIX}) in {', '.join(map(str, paths))}")
    found: list[Found] = []
    matches = 0

    def accepted(path: Path) -> bool:
        nonlocal matches
        try:
            header = Model.read(path).header
        except InputError:
            return True  # so that it is reported
        matches += (verdict := wanted.accepts(_settings(path, header)))
        return verdict

    for series in all_series:
        newest_first = filter(accepted if wanted else None, reversed(series))
        found += _holding([*islice(islice(newest_first, None, None, every), most)][::-1])
    if wanted.has_looked:
        wanted.refuse_unseen_keys()
        if not matches:
            raise InputError(f"no model meets --where: {wanted.what_there_is()}")
    return found


def is_run(folder: Path) -> bool:
    return any(map(exists, [folder / "run.json", folder / "zoo" / "index.json"]))


def _conditions(where: Where) -> Iterator[Condition]:
    if isinstance(where, Mapping):
        return (Condition.of(key, value) for key, value in where.items())
    return map(Condition.parse, [where] if isinstance(where, str) else where)


def _series_under(folder: Path, seen: set[Path]) -> Iterator[list[Path]]:
    """`seen` keeps out what two paths, or a link, lead to twice."""
    if not _unseen([folder], seen):
        return
    entries = _entries(folder)
    if is_run(folder):
        # A checkpoint and its copy in the zoo are one model, and the copy lasts longer.
        parts = [part for name in ("checkpoints", "zoo") if (part := folder / name).is_dir()]
        files = {file.name: file for part in parts for file in _models_among(_entries(part))}
        yield _unseen(sorted(files.values(), key=_natural), seen)
        return
    yield _unseen(_models_among(entries), seen)
    for inner in filter(isdir, entries):
        yield from _series_under(inner, seen)


def _entries(folder: Path) -> list[Path]:
    try:
        return sorted((each for each in folder.iterdir() if each.name[0] != "."), key=_natural)
    except OSError as error:
        log.warning("cannot look into %s: %s", printable(str(folder)), error.strerror)
        return []


def _models_among(entries: list[Path]) -> list[Path]:
    """A broken link counts, to be reported. A pipe does not: reading it would never end."""
    files = [each for each in entries if each.suffix == SUFFIX]
    return [each for each in files if isfile(each) or not exists(each)]  # noqa: PTH110, PTH113


def _unseen(paths: Iterable[Path], seen: set[Path]) -> list[Path]:
    fresh = []
    for path in paths:
        if (real := path.resolve()) not in seen:
            seen.add(real)
            fresh.append(path)
    return fresh


def _natural(path: Path) -> list[str | int]:
    """Puts step-9 before step-10."""
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"(\d+)", path.name))]


def _holding(paths: list[Path]) -> Iterator[Found]:
    room = HELD_CHECKPOINTS
    for found in map(Found, paths):
        folder = found.path.absolute().parent
        if room and folder.name == "checkpoints":
            room -= 1
            with suppress(InputError):
                if read_status(folder.parent).running:
                    found = replace(found, held=found.read())
        yield found


def _settings(path: Path, header: Header) -> dict[str, Any]:
    """The run's, where the file lies in its run, under those that the model carries."""
    own = {"env": header.env, "algorithm": header.algorithm, "origin": header.origin}
    return {**to_plain(_run_config(path, header) or {}), **to_plain(own)}


def _run_config(path: Path, header: Header) -> Config | None:
    record = _record(path.absolute().parent.parent)
    return record.config if record and record.id == header.origin.run else None


@lru_cache(16)
def _record(folder: Path) -> RunRecord | None:
    with suppress(InputError, OSError):
        return RunDirectory(folder).record()
    return None
