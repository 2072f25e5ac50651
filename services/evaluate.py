"""Scores and ranks models, on the same workers as a run's evaluator."""

import logging
from collections.abc import Sequence
from itertools import count

from footfall.core.scores import Episode, Record, Scores
from footfall.evaluator.scoring import score
from footfall.services.display import scores_in_words
from footfall.services.model_jobs import Job, run_models
from footfall.services.model_search import Found
from footfall.services.settings.sources import Sources
from footfall.services.standings import Standing, ranked
from footfall.services.tables import printable

log = logging.getLogger(__name__)


def score_models(
    models: Sequence[Found], sources: Sources, by: Record | None = None
) -> list[Standing]:
    """In the order of `models`."""
    done = count(1)

    def play(job: Job) -> tuple[Scores, list[Episode]]:
        plan, name = job.plan, printable(str(job.plan.path))
        episodes = job.pool.run(job.model.encode(), plan.env, plan.seeds, job.cancel)
        job.cancel()
        if fault := next((episode.fault for episode in episodes if episode.fault), None):
            log.warning("an episode of %s was cut short: %s", name, fault)
        scores = score(episodes)
        if len(models) > 1:
            log.info("%d of %d, %s: %s", next(done), len(models), name, scores_in_words(scores))
        return scores, episodes

    standings = []
    for outcome in run_models(models, sources, play):
        scores, episodes = outcome.value or (None, [])
        standings.append(Standing.of(outcome, scores=scores, each_episode=episodes))
    return ranked(standings, by)
