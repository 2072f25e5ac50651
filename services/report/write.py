"""Reads runs, films their best models, and writes the page."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from footfall.core.errors import InputError, RunError
from footfall.core.files import OutputFile, PathLike, ending_in
from footfall.evaluator.offline import COLLECTION
from footfall.evaluator.zoo import Zoo
from footfall.services.cli.common import connect, directory_of
from footfall.services.report.runs import Run, from_directory, from_service, names_of
from footfall.services.report.videos import film
from footfall.services.run_directory import RunDirectory
from footfall.services.settings.sources import Sources

USUAL_VIDEOS = 4


@dataclass(frozen=True)
class Report:
    path: Path
    runs: tuple[str, ...]  # by their names on the page
    videos: int
    notes: tuple[str, ...]  # what the page lacks, and why


def report(
    *runs: PathLike,
    out: PathLike,
    videos: int = USUAL_VIDEOS,
    env: str | None = None,
    set: Mapping[str, Any] | None = None,
    force: bool = False,
    token_file: PathLike | None = None,
    ca_file: PathLike | None = None,
) -> Report:
    """Do as `footfall report` does. `env` and `set` apply to the videos."""
    if not runs:
        raise InputError("name a run directory, or a service's HOST:PORT")
    if videos < 0:
        raise InputError(f"--videos must be at least 0, not {videos}")
    path = ending_in(out, (".html", ".htm"))
    file = OutputFile(path, force=force)
    sources = Sources(None, ({"env": env}, set or {}))
    _check(sources)
    found = _read([os.fspath(run) for run in runs], _path(token_file), _path(ca_file))
    filmed = film(found, videos, sources)

    from footfall.services.report.page import render

    file.write(render(found, filmed))
    notes = [f"{run.name}: {gap}" for run in found for gap in run.gaps]
    notes += [f"{each.run.name}: {each.caption}" for each in filmed if not each.mp4]
    count = sum(bool(each.mp4) for each in filmed)
    return Report(path, tuple(run.name for run in found), count, tuple(notes))


def _check(sources: Sources) -> None:
    """A mistyped setting is the user's to hear of, not a line on the page."""
    tracks = isinstance(env := sources.plain().get("env"), dict) and "tracking" in env
    motion = {"env": {"tracking": {"reference": "any.npy"}}}  # each model will name its own
    sources.config(motion if tracks else None)


def _read(given: Sequence[str], token_file: Path | None, ca_file: Path | None) -> list[Run]:
    places: dict[Path | str, str] = {}  # a run that is named twice is shown once
    for text in given:
        if directory := directory_of(text):
            _require_run(directory)
        places.setdefault(directory.resolve() if directory else text, text)
    names = names_of([place for place in places if isinstance(place, Path)])
    found = []
    for place, text in places.items():
        if isinstance(place, Path):
            found.append(from_directory(place, names[place]))
        else:
            with connect(text, token_file, ca_file) as client:
                found.append(from_service(client))
    return found


def _require_run(directory: Path) -> None:
    if not RunDirectory(directory).is_run():
        hint = f": for the runs in it, name {directory / '*'}"
        raise InputError(
            f"{directory} is no run directory{hint * any(directory.glob('*/run.json'))}"
        )
    with suppress(RunError, OSError):  # a damaged zoo gets a line on the page
        if Zoo(directory).run == COLLECTION:
            raise InputError(
                f"{directory} is a zoo of winners, and no run: see `footfall zoo list`"
            )


def _path(name: PathLike | None) -> Path | None:
    return None if name is None else Path(name)
