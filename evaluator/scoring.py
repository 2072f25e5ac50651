"""From episodes to scores."""

from collections.abc import Sequence
from statistics import fmean

from footfall.core.scores import Episode, Interval, Scores
from footfall.evaluator.intervals import mean_interval, rate_interval


def score(episodes: Sequence[Episode]) -> Scores:
    """A fault is no fall and no success, and earns the worst return of the evaluation.

    Its own partial return could beat a whole episode's, where rewards are negative. For the same
    reason an evaluation with nothing but faults has no returns.
    """
    whole = [episode for episode in episodes if episode.fault is None]

    def returns(kind: str, among: Sequence[Episode]) -> list[float]:
        if all(episode.fault for episode in among):
            return []
        worst: float = min(getattr(episode, kind) for episode in episodes)
        return [worst if episode.fault else getattr(episode, kind) for episode in among]

    def rate(kind: str) -> tuple[float | None, Interval | None]:
        if all(getattr(episode, kind) is None for episode in episodes):
            return None, None
        count = sum(bool(getattr(episode, kind)) for episode in whole)
        return count / len(episodes), rate_interval(count, len(episodes))

    fall_rate, fall_interval = rate("fell")
    success_rate, success_interval = rate("success")
    shaping, env = returns("shaping_reward", episodes), returns("env_reward", episodes)
    lengths = [episode.length for episode in whole]
    upright = (
        [] if fall_rate is None else [each for each in episodes if each.fault or not each.fell]
    )
    return Scores(
        episodes=len(episodes),
        shaping_reward=_mean(shaping),
        env_reward=_mean(env),
        fall_rate=fall_rate,
        length=_mean(lengths),
        success_rate=success_rate,
        faults=len(episodes) - len(whole),
        shaping_reward_without_falls=_mean(returns("shaping_reward", upright)),
        env_reward_without_falls=_mean(returns("env_reward", upright)),
        seeds=tuple(episode.seed for episode in episodes),
        shaping_reward_interval=mean_interval(shaping),
        env_reward_interval=mean_interval(env),
        fall_rate_interval=fall_interval,
        length_interval=mean_interval(lengths),
        success_rate_interval=success_interval,
    )


def _mean(values: Sequence[float]) -> float | None:
    return fmean(values) if values else None
