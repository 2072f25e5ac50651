"""From a rollout's episodes to its results."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import batched
from math import ceil, inf, sqrt
from statistics import fmean, median_low
from typing import Any

from footfall.core.rollouts import Played
from footfall.core.scores import Episode, Interval, Scores
from footfall.evaluator.intervals import mean_interval, rate_interval, strata_mean_interval
from footfall.evaluator.scoring import by_task, info_bounds, score, trained_on


def score_trials(episodes: Sequence[Episode], span: int) -> Scores:
    """Episodes of one trial share a task, so an interval counts each trial as one sample."""
    scores = score(episodes)
    if span == 1:
        return scores
    batches = batched(trained_on(episodes), span, strict=False)
    tasks = by_task([(trial[0], score(trial)) for trial in batches]).values()
    intervals: dict[str, Any] = {}
    for name, least in {"shaping_reward": -inf, "env_reward": -inf, "length": 0.0}.items():
        means = [[m for trial in task if (m := getattr(trial, name)) is not None] for task in tasks]
        intervals[f"{name}_interval"] = strata_mean_interval([*filter(None, means)], least)
    info = {
        name: [[trial.info[name] for trial in task if name in trial.info] for task in tasks]
        for name in scores.info
    }
    intervals |= info_bounds({n: [*filter(None, v)] for n, v in info.items()})
    held_out = sum(episode.held_out for episode in episodes)
    counts = dict.fromkeys(("fall_rate", "success_rate"), len(episodes) - held_out)
    for name, count in (counts | {"held_out_success_rate": held_out}).items():
        intervals[f"{name}_interval"] = _trials_interval(getattr(scores, name), count, span)
    each_task = [
        replace(t, success_rate_interval=_trials_interval(t.success_rate, t.episodes, span))
        for t in scores.tasks
    ]
    return replace(scores, tasks=tuple(each_task), **intervals)


def _trials_interval(rate: float | None, episodes: int, span: int) -> Interval | None:
    trials = ceil(episodes / span)
    return None if rate is None else rate_interval(round(rate * trials), trials)


def findings(episodes: Sequence[Played], span: int) -> dict[str, Any]:
    """What was found beyond the scores. A result that was not asked for has no key."""
    found: dict[str, Any] = {}
    if taught := [(each.agreement, each) for each in episodes if each.agreement]:
        steps = [each.length for _, each in taught]
        shares = [agreement.share for agreement, _ in taught]
        found["agreement"] = fmean(shares, steps)
        trials = [(each.seed - episodes[0].seed) // span for _, each in taught]
        found["agreement_interval"] = _share_interval(shares, steps, trials)
        if taught[0][0].error is not None:
            found["action_error"] = fmean([agreement.error or 0 for agreement, _ in taught], steps)
    if predictions := [each.prediction for each in episodes if each.prediction]:
        steps = [each.length for each in episodes if each.prediction]
        found["predicted_reward"] = fmean(each.total for each in predictions)
        found["reward_error"] = fmean([each.absolute_error for each in predictions], steps)
        found["reward_rmse"] = sqrt(fmean([each.squared_error for each in predictions], steps))
    if replays := [each.replay for each in episodes if each.replay]:
        parted = [each.parted_at for each in replays if each.parted_at is not None]
        found["replay"] = score_trials([each.episode for each in replays], span)
        found["parted_rate"] = len(parted) / len(replays)
        found["parted_at"] = median_low(parted) if parted else None
    if span > 1:
        found["trial"] = [score(episodes[i::span]) for i in range(min(span, len(episodes)))]
    return found


def _share_interval(shares: list[float], steps: list[int], trials: list[int]) -> Interval | None:
    """Steps of a trial are not independent, so this is a ratio estimator's, over trials."""
    mean, residuals = fmean(shares, steps), dict.fromkeys(trials, 0.0)
    for share, count, trial in zip(shares, steps, trials, strict=True):
        residuals[trial] += (share - mean) * count * len(residuals) / sum(steps)
    if (interval := mean_interval([*residuals.values()])) is None:
        return None
    return max(0.0, mean + interval[0]), min(1.0, mean + interval[1])
