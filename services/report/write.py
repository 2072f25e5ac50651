"""Reads runs, compares them, films their best models, and writes the files."""

import logging
import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from footfall.core.errors import InputError, nearest
from footfall.core.files import OutputFile, PathLike, ending_in
from footfall.core.imports import without_collections
from footfall.services.report.comparison import AXES, Comparison, cautions, compare, names
from footfall.services.report.comparison_tables import as_csv
from footfall.services.report.final_scores import FIRST_SEED, Seeds
from footfall.services.report.finding import MOST_IN_DETAIL, read_runs
from footfall.services.report.fresh import add_final_scores
from footfall.services.report.groups import groups_of
from footfall.services.report.runs import Run
from footfall.services.report.videos import film
from footfall.services.settings.sources import Sources
from footfall.services.tables import printable

log = logging.getLogger(__name__)

USUAL_VIDEOS = 4
MOST_EPISODES = 100_000
MOST_WARNINGS = 20  # on the terminal
PANELS = (*AXES, "final")
_PAGES, _FIGURES = (".html", ".htm"), (".svg", ".pdf")


@dataclass(frozen=True)
class Report:
    path: Path  # the first file
    runs: tuple[str, ...]  # by their names on the page
    videos: int
    notes: tuple[str, ...]  # what the report lacks and why, and what its numbers hide
    groups: tuple[dict[str, Any], ...]


def report(
    *runs: PathLike,
    out: PathLike | Sequence[PathLike],
    videos: int | None = None,
    episodes: int | None = None,
    seed: int = FIRST_SEED,
    ignore: str | Sequence[str] = (),
    score: str | None = None,
    panels: str | Sequence[str] = PANELS,
    env: str | None = None,
    set: Mapping[str, Any] | None = None,
    force: bool = False,
    token_file: PathLike | None = None,
    ca_file: PathLike | None = None,
) -> Report:
    """Do as `footfall report` does. `env` and `set` change the videos, and consent to code."""
    if not runs:
        raise InputError("name a run directory, a folder of runs, or a service's HOST:PORT")
    ignore, panels = _listed(ignore), _listed(panels)
    _check_options(videos, episodes, seed, panels)
    files = _files(out, force=force)
    sources = Sources(None, ({"env": env}, set or {}))
    _check(sources)
    with without_collections():  # histories are many small objects, and no garbage
        found = read_runs([os.fspath(run) for run in runs], _path(token_file), _path(ca_file))
    suffixes = {file.path.suffix.lower() for file in files}
    comparisons: list[Comparison] = []
    warnings: list[str] = []
    if found[1:] or suffixes.difference(_PAGES):
        groups = groups_of(found, ignore)
        if episodes != 0:
            add_final_scores(found, Seeds(seed, episodes), sources)
        comparisons = [compare(env, own) for env, own in groups.items()]
        _check_score(score, comparisons)
        warnings = list(cautions(comparisons, found))
    if videos is None:
        videos = USUAL_VIDEOS if len(found) <= MOST_IN_DETAIL else 0
    filmed = film(found, videos if suffixes.intersection(_PAGES) else 0, sources)
    gaps = _gaps(found)

    contents: dict[str, bytes] = {}
    if wanted := suffixes.intersection(_FIGURES):
        with without_collections():
            from footfall.services.report.figure import PaperFigure

        figure = PaperFigure(comparisons, score, panels, next(iter(gaps + warnings), ""))
        contents |= {suffix: figure.encode(suffix) for suffix in wanted}
        warnings += figure.gaps
    if suffixes.intersection(_PAGES):
        with without_collections():
            from footfall.services.report.page import render

        page = render(found, filmed, comparisons, gaps, warnings, score)
        contents |= dict.fromkeys(_PAGES, page)
    if ".csv" in suffixes:
        contents[".csv"] = as_csv(comparisons, found)
    for file in files:
        file.write(contents[file.path.suffix.lower()])

    _warn(gaps + warnings if comparisons else [])
    notes = [f"{run.name}: {gap}" for run in found for gap in run.gaps]
    notes += [f"{each.run.name}: {each.caption}" for each in filmed if not each.mp4]
    return Report(
        files[0].path,
        tuple(run.name for run in found),
        sum(bool(each.mp4) for each in filmed),
        (*notes, *warnings),
        tuple(result.summary() for each in comparisons for result in each.results),
    )


def _gaps(runs: Sequence[Run]) -> list[str]:
    """A line for each cause, however many runs it touches."""
    by_cause = defaultdict(list)
    for run in runs:
        for gap in run.gaps:
            by_cause[gap].append(run)
    return [f"{names(own)}: {gap}" for gap, own in by_cause.items()]


def _warn(lines: Sequence[str]) -> None:
    for line in lines[:MOST_WARNINGS]:
        log.warning("%s", printable(line))
    if lines[MOST_WARNINGS:]:
        log.warning("and %d more notes: see the page, or --json", len(lines) - MOST_WARNINGS)


def _files(out: PathLike | Sequence[PathLike], *, force: bool) -> list[OutputFile]:
    given = [out] if isinstance(out, str | os.PathLike) else out
    if not given:
        raise InputError("name a file to write, with --out")
    paths = [ending_in(name, (*_PAGES, *_FIGURES, ".csv")) for name in given]
    return [OutputFile(path, force=force) for path in dict.fromkeys(paths)]


def _listed(items: str | Sequence[str]) -> list[str]:
    parts = ",".join([items] if isinstance(items, str) else items).split(",")
    return list(dict.fromkeys(filter(None, map(str.strip, parts))))


def _check_options(
    videos: int | None, episodes: int | None, seed: int, panels: Sequence[str]
) -> None:
    for name, value in {"videos": videos, "episodes": episodes, "seed": seed}.items():
        if value is not None and value < 0:
            raise InputError(f"--{name} must be at least 0, not {value}")
    if (episodes or 0) > MOST_EPISODES:
        raise InputError(f"--episodes must be at most {MOST_EPISODES}, not {episodes}")
    for panel in panels or [""]:
        if panel not in PANELS:
            raise InputError(f"--panels takes {', '.join(PANELS)}, not {panel!r}")


def _check_score(score: str | None, comparisons: Sequence[Comparison]) -> None:
    known = dict.fromkeys(name for each in comparisons for name in each.scores)
    if score and score not in known:
        hint = nearest(score, known) or f": they have {', '.join(known) or 'none yet'}"
        raise InputError(f"these runs have no score {score!r}{hint}")


def _check(sources: Sources) -> None:
    """A mistyped setting is the user's to hear of, not a line on the page."""
    tracks = isinstance(env := sources.plain().get("env"), dict) and "tracking" in env
    motion = {"env": {"tracking": {"reference": "any.npy"}}}  # each model will name its own
    sources.config(motion if tracks else None)


def _path(name: PathLike | None) -> Path | None:
    return None if name is None else Path(name)
