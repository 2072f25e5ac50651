"""From episodes to scores."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from statistics import fmean
from typing import Any

from footfall.core.scores import Episode, Interval, Scores, TaskScores
from footfall.evaluator.intervals import strata_mean_interval, strata_rate_interval


def score(episodes: Sequence[Episode]) -> Scores:
    """A fault is no fall and no success, and earns the worst return of the evaluation.

    Its own partial return could beat a whole episode's, where rewards are negative. For the same
    reason an evaluation with nothing but faults has no returns.
    """
    trained = trained_on(episodes)
    seeds = tuple(episode.seed for episode in episodes)
    scores = replace(_means(trained), episodes=len(episodes), seeds=seeds)
    if all(episode.task is None for episode in episodes):
        return scores
    unseen = [episode for episode in episodes if episode.held_out]
    apart = _means(unseen)
    return replace(
        scores,
        tasks=(*_of_each_task(trained), *_of_each_task(unseen)),
        held_out_success_rate=apart.success_rate,
        held_out_env_reward=apart.env_reward,
        held_out_success_rate_interval=apart.success_rate_interval,
    )


def trained_on(episodes: Sequence[Episode]) -> list[Episode]:
    """Those that may choose a model."""
    return [episode for episode in episodes if not episode.held_out]


def returns(episodes: Sequence[Episode], kind: str) -> list[float]:
    """Each episode's shaping or env reward, with the worst of them in place of a fault's."""
    worst: float = min((getattr(episode, kind) for episode in episodes), default=0.0)
    return [worst if episode.fault else getattr(episode, kind) for episode in episodes]


def _means(episodes: Sequence[Episode]) -> Scores:
    """Each is the mean of the tasks' own means."""
    whole = [episode for episode in episodes if episode.fault is None]

    def counted(kind: str, *, without_falls: bool = False) -> list[list[float]]:
        pairs = [
            (episode, value)
            for episode, value in zip(episodes, returns(episodes, kind), strict=True)
            if episode.fault or not (without_falls and episode.fell)
        ]
        if all(episode.fault for episode, _ in pairs) or (without_falls and fall_rate is None):
            return []
        return [*by_task(pairs).values()]

    def rate(kind: str) -> tuple[float | None, Interval | None]:
        if all(getattr(episode, kind) is None for episode in episodes):
            return None, None
        tasks = [*by_task([(each, counts_as(each, kind)) for each in episodes]).values()]
        return _rate(tasks), strata_rate_interval(tasks)

    fall_rate, fall_interval = rate("fell")
    success_rate, success_interval = rate("success")
    shaping, env = counted("shaping_reward"), counted("env_reward")
    lengths = [*by_task([(episode, episode.length) for episode in whole]).values()]
    info = info_by_task(whole)
    return Scores(
        episodes=len(episodes),
        shaping_reward=mean_of_tasks(shaping),
        env_reward=mean_of_tasks(env),
        fall_rate=fall_rate,
        length=mean_of_tasks(lengths),
        success_rate=success_rate,
        faults=len(episodes) - len(whole),
        shaping_reward_without_falls=mean_of_tasks(counted("shaping_reward", without_falls=True)),
        env_reward_without_falls=mean_of_tasks(counted("env_reward", without_falls=True)),
        seeds=(),
        shaping_reward_interval=strata_mean_interval(shaping),
        env_reward_interval=strata_mean_interval(env),
        fall_rate_interval=fall_interval,
        length_interval=strata_mean_interval(lengths, least=0.0),
        success_rate_interval=success_interval,
        info={name: fmean(map(fmean, tasks)) for name, tasks in info.items()},
        **info_bounds(info),
    )


def info_by_task(episodes: Sequence[Episode]) -> dict[str, list[list[float]]]:
    """For each name, each task's values."""
    names = dict.fromkeys(name for episode in episodes for name in episode.info)
    return {
        name: [*by_task([(e, e.info[name]) for e in episodes if name in e.info]).values()]
        for name in names
    }


def info_bounds(info: Mapping[str, Sequence[Sequence[float]]]) -> dict[str, Any]:
    """The fields of `Scores` that hold the intervals of these values."""
    spans = {name: span for name, tasks in info.items() if (span := strata_mean_interval(tasks))}
    return {
        "info_low": {name: low for name, (low, _) in spans.items()},
        "info_high": {name: high for name, (_, high) in spans.items()},
    }


def _of_each_task(episodes: Sequence[Episode]) -> list[TaskScores]:
    """Of episodes that are all held out, or none. These average to the scores of `_means`."""
    has_success = any(episode.success is not None for episode in episodes)
    has_return = any(episode.fault is None for episode in episodes)
    earned = by_task([*zip(episodes, returns(episodes, "env_reward"), strict=True)])
    tasks = []
    for name, own in sorted(by_task([(each, each) for each in episodes]).items()):
        successes = [[counts_as(episode, "success") for episode in own]] if has_success else []
        tasks.append(
            TaskScores(
                name=name,
                held_out=own[0].held_out,
                episodes=len(own),
                success_rate=_rate(successes),
                env_reward=fmean(earned[name]) if has_return else None,
                faults=sum(episode.fault is not None for episode in own),
                success_rate_interval=strata_rate_interval(successes),
            )
        )
    return tasks


def counts_as(episode: Episode, kind: str) -> bool:
    return episode.fault is None and bool(getattr(episode, kind))


def by_task[T](pairs: Sequence[tuple[Episode, T]]) -> dict[str, list[T]]:
    values = defaultdict(list)
    for episode, value in pairs:
        values[episode.task or ""].append(value)
    return values


def mean_of_tasks(tasks: Sequence[Sequence[float]]) -> float | None:
    return fmean(map(fmean, tasks)) if tasks else None


def _rate(tasks: Sequence[Sequence[bool]]) -> float | None:
    """Rounded once, so that equal rates tie, and one that equals a goal meets it."""
    rates = [Fraction(sum(each), len(each)) for each in tasks]
    return float(sum(rates) / len(rates)) if rates else None
