"""The order of scores, for each record."""

from footfall.core.evaluation_config import ZooConfig
from footfall.core.scores import Record, Scores


def ranks(scores: Scores, config: ZooConfig) -> dict[Record, tuple[float, ...]]:
    """A sort key, higher being better, for each record that these scores may hold."""
    if scores.shaping_reward is None or scores.env_reward is None:
        return {}
    shaping: tuple[float, ...] = (scores.shaping_reward,)
    env: tuple[float, ...] = (scores.env_reward,)
    if config.rank_without_falls and scores.fall_rate is not None:
        shaping = _upright_first(scores.shaping_reward_without_falls, scores.shaping_reward)
        env = _upright_first(scores.env_reward_without_falls, scores.env_reward)
    elif config.rank_without_falls:
        shaping, env = (1, *shaping), (1, *env)
    # A fault may have spared its episode any cost, so no return can make up for one.
    whole = -scores.fault_rate
    shaping, env = (whole, *shaping), (whole, *env)
    keys: dict[Record, tuple[float, ...]] = {
        "shaping_reward": shaping,
        "fall_rate": (-scores.failure_rate, *shaping),
        "success_rate": (scores.success_rate or 0, *shaping),
    }
    if scores.fall_rate is None or scores.failure_rate < config.max_fall_rate:
        keys["env_reward"] = env
    return keys


def _upright_first(without_falls: float | None, overall: float) -> tuple[float, float]:
    """A model that always falls ranks below every other."""
    return (0, overall) if without_falls is None else (1, without_falls)
