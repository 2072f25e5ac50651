"""Scores and ranks models, on the same workers as a run's evaluator."""

from __future__ import annotations

import logging
import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

from footfall.core.scores import Episode, Record
from footfall.evaluator.scoring import score
from footfall.services.display import display, scores_in_words
from footfall.services.model_jobs import Job, Outcome, Plan, run_models
from footfall.services.model_search import Found, Where, find_models
from footfall.services.settings.sources import Sources
from footfall.services.standings import Standing, best_first, ranked, record_named
from footfall.services.tables import printable
from footfall.services.winners import Collection

if TYPE_CHECKING:
    from footfall.actors.pool import Pool

log = logging.getLogger(__name__)

PathLike = str | os.PathLike[str]


def evaluate(
    models: PathLike | Iterable[PathLike],
    *,
    episodes: int | None = None,
    seed: int | None = None,
    every: int = 1,
    most: int | None = None,
    where: Where = (),
    by: str | None = None,
    zoo: PathLike | None = None,
    env: str | Mapping[str, Any] | None = None,
    set: Mapping[str, Any] | None = None,
    progress: bool = True,
) -> list[Standing]:
    """Score model files, run directories or folders of either, as `footfall evaluate` does.

    The best comes first, env by env, and models that could not be run last. `most` is the
    command's `--max`. `where` takes its conditions as text, or a dict of keys and values.
    """
    paths = [Path(models)] if isinstance(models, str | os.PathLike) else list(map(Path, models))
    options = {"env": env, "evaluation.episodes": episodes, "evaluation.seed": seed}
    given = {key: value for key, value in options.items() if value is not None}
    sources, record = Sources(None, (given, set or {})), record_named(by)
    with display(enabled=progress):
        found = find_models(paths, every, most, where)
        return best_first(score_models(found, sources, record, Path(zoo) if zoo else None))


def score_models(
    models: Sequence[Found], sources: Sources, by: Record | None = None, zoo: Path | None = None
) -> list[Standing]:
    """In the order of `models`. The winners are entered in the zoo of the folder `zoo`."""
    planned, done = 0, count(1)
    entered: dict[Path, str] = {}
    collection = Collection(zoo) if zoo else None

    def check(plans: list[Plan]) -> None:
        nonlocal planned
        planned = len(plans)
        if collection:
            stack.enter_context(collection.reserved(plans))

    def play(job: Job) -> list[Episode]:
        plan, name = job.plan, printable(str(job.plan.path))
        episodes = job.pool.run(job.model.encode(), plan.env, plan.seeds, job.cancel)
        job.cancel()
        if fault := next((episode.fault for episode in episodes if episode.fault), None):
            log.warning("an episode of %s was cut short: %s", name, fault)
        if planned > 1:
            words = scores_in_words(score(episodes))
            log.info("%d of %d, %s: %s", next(done), planned, name, words)
        return episodes

    def enter(outcomes: list[Outcome[list[Episode]]], pool: Pool) -> None:
        if collection:
            entered.update(collection.enter_winners(outcomes, pool))

    with ExitStack() as stack:
        outcomes = run_models(models, sources, play, check, enter)
    standings = [
        Standing.of(
            each, scores=score(each.value), each_episode=each.value, zoo_id=entered.get(each.path)
        )
        if each.value
        else Standing.of(each)
        for each in outcomes
    ]
    return ranked(standings, by, next(each.plan.config.zoo for each in outcomes if each.plan))
