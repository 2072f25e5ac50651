"""A zoo that belongs to no run: it collects models that were scored after their training."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from footfall.core.env_config import EnvConfig
from footfall.core.errors import InputError
from footfall.core.evaluation_config import ZooConfig
from footfall.core.model_file import Model
from footfall.core.scores import Episode, ZooEntry
from footfall.evaluator.loop import Workers
from footfall.evaluator.scoring import score
from footfall.evaluator.zoo import Zoo, entry_of

COLLECTION = "collection"  # stands for the run's id


def check(folder: Path, env: EnvConfig, seeds: Sequence[int]) -> None:
    """Refuse a folder that `enter` would refuse, before any episode is played."""
    zoo = Zoo(folder)
    zoo.refuse_if_foreign()
    if (folder / "run.json").exists() or zoo.run not in ("", COLLECTION):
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

    `episodes` are the model's in `env`, with deterministic actions. `workers` play its duels, and
    `source` says where it came from, such as its path. The caller holds
    `RunDirectory(folder).zoo_locked()`.
    """
    check(folder, env, [episode.seed for episode in episodes])
    zoo, scores = Zoo(folder), score(episodes)
    id = f"{max((int(entry.id) for entry in zoo.entries()), default=0) + 1:06d}"
    entry = replace(entry_of(model.header.origin, scores, len(episodes)), id=id, stage=0)
    scored = model.with_header(env=env, scores=scores, sources=workers.sources(env))
    zoo.add(COLLECTION, entry, scored.encode(), config)
    return zoo.find(id=id)
