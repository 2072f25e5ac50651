"""From episodes to scores."""

from collections.abc import Sequence
from statistics import fmean

from footfall.core.scores import Episode, Scores


def score(episodes: Sequence[Episode]) -> Scores:
    """A fault is no fall and no success, and earns the worst return of the evaluation.

    Its own partial return could beat a whole episode's, where rewards are negative. For the same
    reason an evaluation with nothing but faults has no returns.
    """
    whole = [episode for episode in episodes if episode.fault is None]

    def mean_return(kind: str, among: Sequence[Episode]) -> float | None:
        if all(episode.fault for episode in among):
            return None
        worst: float = min(getattr(episode, kind) for episode in episodes)
        return fmean(worst if episode.fault else getattr(episode, kind) for episode in among)

    def rate(kind: str) -> float | None:
        if all(getattr(episode, kind) is None for episode in episodes):
            return None
        return sum(bool(getattr(episode, kind)) for episode in whole) / len(episodes)

    fall_rate = rate("fell")
    upright = (
        [] if fall_rate is None else [each for each in episodes if each.fault or not each.fell]
    )
    return Scores(
        episodes=len(episodes),
        shaping_reward=mean_return("shaping_reward", episodes),
        env_reward=mean_return("env_reward", episodes),
        fall_rate=fall_rate,
        length=fmean(episode.length for episode in whole) if whole else None,
        success_rate=rate("success"),
        faults=len(episodes) - len(whole),
        shaping_reward_without_falls=mean_return("shaping_reward", upright),
        env_reward_without_falls=mean_return("env_reward", upright),
        seeds=tuple(episode.seed for episode in episodes),
    )
