"""From what the user named to runs: directories, folders of them, and services."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from footfall.core.errors import InputError, RunError
from footfall.core.wire import to_json
from footfall.evaluator.offline import COLLECTION
from footfall.evaluator.zoo import Zoo
from footfall.services.cli.common import connect, directory_of
from footfall.services.report.runs import Run, from_directory, from_service, names_of
from footfall.services.run_directory import RunDirectory

MOST_IN_DETAIL = 12  # runs on a page that shows each one's own curves, records and settings


def read_runs(given: Sequence[str], token_file: Path | None, ca_file: Path | None) -> list[Run]:
    places: dict[Path | str, None] = {}  # a run that is named twice is shown once
    for text in given:
        directory = directory_of(text)
        places |= dict.fromkeys(_runs_at(directory) if directory else [text])
    names = names_of([place for place in places if isinstance(place, Path)])
    found = []
    for place in places:
        if isinstance(place, Path):
            found.append(from_directory(place, names[place], brief=len(places) > MOST_IN_DETAIL))
        else:
            with connect(place, token_file, ca_file) as client:
                found.append(from_service(client))
    _place_trials(found)
    return found


def _place_trials(runs: Sequence[Run]) -> None:
    """A trial that failed before it stored its settings is still a seed of its group."""
    trials = [
        (run, run.trial.config.seed, to_json(replace(run.trial.config, seed=0, run_dir=None)))
        for run in runs
        if run.trial
    ]
    siblings = {setting: run for run, _, setting in trials if run.record}
    for run, seed, setting in trials:
        if not run.record and (sibling := siblings.get(setting)):
            run.record, run.settings = sibling.record, sibling.settings | {"seed": seed}


def _runs_at(directory: Path) -> list[Path]:
    if _is_collection(directory):
        raise InputError(f"{directory} is a zoo of winners, and no run: see `footfall zoo list`")
    if not (found := list(_runs_below(directory.resolve(), set()))):
        raise InputError(f"{directory} is no run directory, and holds none")
    return found


def _runs_below(folder: Path, seen: set[Path]) -> Iterator[Path]:
    if folder in seen:  # a link may lead in a circle
        return
    seen.add(folder)
    try:
        inside = sorted(each for each in folder.iterdir() if each.is_dir())
    except OSError as error:
        raise InputError(f"cannot read {folder}: {error.strerror}") from error
    # A folder of runs may hold a run, or a zoo of winners, that is named `zoo`.
    is_run = RunDirectory(folder).is_run() and not RunDirectory(folder / "zoo").is_run()
    if is_run and not _is_collection(folder):
        yield folder
        return
    for each in inside:
        if not each.name.startswith("."):
            yield from _runs_below(each.resolve(), seen)


def _is_collection(directory: Path) -> bool:
    with suppress(InputError, RunError, OSError):  # a damaged zoo gets a line on the page
        return not (directory / "run.json").exists() and Zoo(directory).run == COLLECTION
    return False
