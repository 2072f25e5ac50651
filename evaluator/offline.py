"""A zoo that belongs to no run: it collects models that were scored after their training."""

from collections.abc import Sequence
from dataclasses import fields
from math import inf
from pathlib import Path

from footfall.core.env_config import EnvConfig
from footfall.core.errors import InputError
from footfall.core.evaluation_config import EvaluationConfig, ZooConfig
from footfall.core.model_file import Model
from footfall.core.scores import Episode, ZooEntry
from footfall.evaluator.contest import Contest, Workers
from footfall.evaluator.episode_log import EpisodeLog
from footfall.evaluator.roster import Roster
from footfall.evaluator.selection import Selection
from footfall.evaluator.zoo import Zoo

COLLECTION = "collection"  # stands for the run's id


def check(folder: Path, env: EnvConfig, seeds: Sequence[int]) -> None:
    """Refuse a folder that `enter` would refuse, before any episode is played."""
    Roster.of(env).require_trained()
    zoo = Zoo(folder)
    zoo.refuse_if_foreign()
    if not (is_run := (folder / "run.json").exists()):
        zoo.mend(ZooConfig(), len(seeds))
    if is_run or zoo.run not in ("", COLLECTION):
        raise InputError(f"the zoo in {folder} belongs to a run: choose another folder")
    zoo.sources_behind(0, env, seeds)


def enter(
    folder: Path,
    model: Model,
    env: EnvConfig,
    episodes: Sequence[Episode],
    workers: Workers,
    source: str,
    config: ZooConfig,
) -> ZooEntry:
    """Enter a model in the zoo that `footfall zoo list FOLDER` shows, and give its entry.

    `episodes` are the model's in `env`, on consecutive seeds. `workers` play its duels, and
    `source` says where it came from, such as its path. The caller holds
    `RunDirectory(folder).zoo_locked()`.
    """
    zoo, seeds = Zoo(folder), [episode.seed for episode in episodes]
    check(folder, env, seeds)
    settings = EvaluationConfig(episodes=len(seeds), seed=seeds[0])
    selection = Selection(settings, config, workers.size, Roster.of(env))
    selection.savings = inf  # no training waits for these duels
    sources, log = zoo.sources_behind(0, env, seeds), EpisodeLog(zoo.folder, settings.log_mb)
    contest = Contest(zoo, config, selection, workers, COLLECTION, 0, env, sources, log)
    last = zoo.entries()[-1:]
    if last and last[0].contested:  # a kill has cut its duel short
        contest.duel(last[0])
    # A rollout's episodes carry more, such as their trajectories.
    plain = [Episode(*(getattr(each, f.name) for f in fields(Episode))) for each in episodes]
    challenger = contest.player(f"{int(last[0].id) + 1 if last else 1:06d}", model, plain)
    entry = contest.enter(model, challenger, contest.screen(challenger), source)
    return contest.duel(entry) if entry.contested else entry
