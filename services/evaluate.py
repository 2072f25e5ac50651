"""Scores and ranks models, on the same workers as a run's evaluator."""

from collections.abc import Mapping
from typing import Any

from footfall.core.files import PathLike
from footfall.evaluator.scoring import score
from footfall.services.display import display
from footfall.services.model_jobs import Job
from footfall.services.model_search import Where, find_models
from footfall.services.model_sweep import Paths, paths_of, sources_of, sweep
from footfall.services.standings import Result, Standing, best_first, record_named


def evaluate(
    models: Paths,
    *,
    episodes: int | None = None,
    episodes_per_task: int | None = None,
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
    sources = sources_of(env, episodes, seed, set or {}, episodes_per_task=episodes_per_task)
    record = record_named(by)
    with display(enabled=progress):
        found = find_models(paths_of(models), every, most, where)
        return best_first(sweep(found, sources, score_model, record, zoo, every_task=True))


def score_model(job: Job) -> Result:
    episodes = job.pool.run(job.model.encode(), job.plan.env, job.plan.seeds, job.cancel)
    job.cancel()
    return Result(score(episodes), episodes)
