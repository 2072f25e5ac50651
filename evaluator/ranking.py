"""Which entries of one stage hold its records."""

from collections.abc import Sequence

from footfall.core.evaluation_config import ZooConfig
from footfall.core.scores import RECORDS, Record, ZooEntry


def holders(entries: Sequence[ZooEntry], config: ZooConfig) -> dict[Record, str]:
    """The id of each record's holder. Of equals, the earliest holds it."""
    # Some envs mention a fall or a success only when there is one.
    applies = {
        record: any(getattr(entry, record) is not None for entry in entries) for record in RECORDS
    }
    ranks = {entry.id: _ranks(entry, config) for entry in entries if entry.complete}
    found = {}
    for record in filter(applies.get, RECORDS):
        if rivals := {id: rank[record] for id, rank in ranks.items() if record in rank}:
            found[record] = max(rivals, key=rivals.__getitem__)
    return found


def _ranks(entry: ZooEntry, config: ZooConfig) -> dict[Record, tuple[float, ...]]:
    """A sort key, higher being better, for each record that the entry may hold."""
    if entry.shaping_reward is None or entry.env_reward is None:
        return {}
    shaping: tuple[float, ...] = (entry.shaping_reward,)
    env: tuple[float, ...] = (entry.env_reward,)
    if config.rank_without_falls and entry.fall_rate is not None:
        shaping = _upright_first(entry.shaping_reward_without_falls, entry.shaping_reward)
        env = _upright_first(entry.env_reward_without_falls, entry.env_reward)
    elif config.rank_without_falls:
        shaping, env = (1, *shaping), (1, *env)
    # A fault may have spared its episode any cost, so no return can make up for one.
    whole = -entry.faults / entry.episodes
    shaping, env = (whole, *shaping), (whole, *env)
    ranks: dict[Record, tuple[float, ...]] = {
        "shaping_reward": shaping,
        "fall_rate": (-entry.failure_rate, *shaping),
        "success_rate": (entry.success_rate or 0, *shaping),
    }
    if entry.fall_rate is None or entry.failure_rate < config.max_fall_rate:
        ranks["env_reward"] = env
    return ranks


def _upright_first(without_falls: float | None, overall: float) -> tuple[float, float]:
    """A model that always falls ranks below every other."""
    return (0, overall) if without_falls is None else (1, without_falls)
