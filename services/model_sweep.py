"""What `evaluate` and `rollout` share: models are played, ranked, and entered in a zoo."""

from __future__ import annotations

import logging
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

from footfall.core.errors import InputError
from footfall.core.files import PathLike
from footfall.core.scores import Episode, Record
from footfall.services.display import scores_in_words
from footfall.services.model_jobs import Job, Outcome, Plan, run_models
from footfall.services.model_search import Found
from footfall.services.settings.sources import Sources
from footfall.services.standings import Result, Standing, ranked
from footfall.services.tables import printable
from footfall.services.winners import Collection

if TYPE_CHECKING:
    from footfall.actors.pool import Pool

log = logging.getLogger(__name__)

Paths = PathLike | Iterable[PathLike]


def paths_of(models: Paths) -> list[Path]:
    return [Path(models)] if isinstance(models, str | os.PathLike) else list(map(Path, models))


def sources_of(
    env: str | Mapping[str, Any] | None,
    episodes: int | None,
    seed: int | None,
    *layers: Mapping[str, Any],
    episodes_per_task: int | None = None,
) -> Sources:
    if None not in (episodes, episodes_per_task):
        raise InputError("give --episodes or --episodes-per-task, not both")
    options = {"env": env, "evaluation.episodes": episodes, "evaluation.seed": seed}
    options["evaluation.episodes_per_task"] = episodes_per_task
    return Sources(None, ({k: v for k, v in options.items() if v is not None}, *layers))


def sweep(
    models: Sequence[Found],
    sources: Sources,
    play: Callable[[Job], Result],
    by: Record | None = None,
    zoo: PathLike | None = None,
    check: Callable[[list[Plan]], None] = lambda plans: None,
    *,
    every_task: bool = False,
) -> list[Standing]:
    """In the order of `models`. The winners are entered in the zoo of the folder `zoo`.

    For that, or with `every_task`, each task gets an episode, however few were asked for.
    """
    planned, done = 0, count(1)
    entered: dict[Path, str] = {}
    collection = Collection(Path(zoo)) if zoo else None

    def prepare(plans: list[Plan]) -> None:
        nonlocal planned
        planned = len(plans)
        check(plans)
        for plan in {plan.roster: plan for plan in plans}.values():
            plan.roster.announce(plan.config.evaluation, plan.seeds)
        if collection:
            stack.enter_context(collection.reserved(plans))

    def work(job: Job) -> Result:
        result = play(job)
        result = result._replace(scores=job.plan.roster.with_missed(result.scores))
        if (coverage := result.scores.coverage) and result.scores.episodes > 1:  # one is no mean
            log.warning("%s was played on %s", printable(str(job.plan.path)), coverage)
        warn_of_faults("an episode", job.plan, result.each_episode)
        if planned > 1:
            name, words = printable(str(job.plan.path)), scores_in_words(result.scores)
            log.info("%d of %d, %s: %s", next(done), planned, name, words)
        return result

    def enter(outcomes: list[Outcome[Result]], pool: Pool) -> None:
        if collection:
            entered.update(collection.enter_winners(outcomes, pool))

    with ExitStack() as stack:
        outcomes = run_models(
            models, sources, work, prepare, enter, every_task=every_task or bool(zoo)
        )
    standings = [replace(Standing.of(each), zoo_id=entered.get(each.path)) for each in outcomes]
    return ranked(standings, by, next(each.plan.config.zoo for each in outcomes if each.plan))


def warn_of_faults(what: str, plan: Plan, episodes: Iterable[Episode]) -> None:
    if fault := next((episode.fault for episode in episodes if episode.fault), None):
        log.warning("%s of %s was cut short: %s", what, printable(str(plan.path)), fault)
