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

    def counted(kind: str, *, without_falls: bool = False) -> list[float]:
        pairs = [
            (episode, value)
            for episode, value in zip(episodes, returns(episodes, kind), strict=True)
            if episode.fault or not (without_falls and episode.fell)
        ]
        if all(episode.fault for episode, _ in pairs) or (without_falls and fall_rate is None):
            return []
        return [value for _, value in pairs]

    def rate(kind: str) -> tuple[float | None, Interval | None]:
        if all(getattr(episode, kind) is None for episode in episodes):
            return None, None
        count = sum(bool(getattr(episode, kind)) for episode in whole)
        return count / len(episodes), rate_interval(count, len(episodes))

    fall_rate, fall_interval = rate("fell")
    success_rate, success_interval = rate("success")
    shaping, env = counted("shaping_reward"), counted("env_reward")
    lengths = [episode.length for episode in whole]
    return Scores(
        episodes=len(episodes),
        shaping_reward=_mean(shaping),
        env_reward=_mean(env),
        fall_rate=fall_rate,
        length=_mean(lengths),
        success_rate=success_rate,
        faults=len(episodes) - len(whole),
        shaping_reward_without_falls=_mean(counted("shaping_reward", without_falls=True)),
        env_reward_without_falls=_mean(counted("env_reward", without_falls=True)),
        seeds=tuple(episode.seed for episode in episodes),
        shaping_reward_interval=mean_interval(shaping),
        env_reward_interval=mean_interval(env),
        fall_rate_interval=fall_interval,
        length_interval=mean_interval(lengths, least=0.0),
        success_rate_interval=success_interval,
    )


def returns(episodes: Sequence[Episode], kind: str) -> list[float]:
    """Each episode's shaping or env reward, with the worst of them in place of a fault's."""
    worst: float = min((getattr(episode, kind) for episode in episodes), default=0.0)
    return [worst if episode.fault else getattr(episode, kind) for episode in episodes]


def _mean(values: Sequence[float]) -> float | None:
    return fmean(values) if values else None
