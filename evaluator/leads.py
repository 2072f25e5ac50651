"""By how much one model is ahead of another on the same seeds, for one record.

The direction is that of `ranking.ranks`. This adds how sure it is.

Each task weighs the same. That a model leads on one task and trails on another counts as noise,
which errs toward a duel.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from math import copysign, inf, lcm, sqrt
from typing import Literal

from footfall.core.evaluation_config import ZooConfig
from footfall.core.scores import Episode, Record
from footfall.evaluator.intervals import standard_error, t_quantile
from footfall.evaluator.scoring import by_task, counts_as, mean_of_tasks, returns, trained_on

_NORMAL = 1000  # degrees of freedom at which Student's t is as good as normal


@dataclass(frozen=True)
class Lead:
    errors: float = 0.0  # the difference, in standard errors; negative when behind
    degrees: int = _NORMAL  # of freedom; 0 where one episode gives only a direction

    def ahead(self, confidence: float) -> bool:
        return self.degrees > 0 and self.errors > t_quantile(confidence, self.degrees)

    def behind(self, confidence: float) -> bool:
        return Lead(-self.errors, self.degrees).ahead(confidence)

    def or_else(self, tie_break: "Lead") -> "Lead":
        """A tie-break that agrees counts too: it would have decided a tie the same way."""
        if self.errors == 0:
            return tie_break
        if self.errors * tie_break.errors > 0 and tie_break._strength > self._strength:
            return tie_break
        return self

    @property
    def _strength(self) -> float:
        return abs(self.errors) / t_quantile(0.975, self.degrees) if self.degrees else 0.0


def lead(
    record: Record, ours: Sequence[Episode], theirs: Sequence[Episode], config: ZooConfig
) -> Lead:
    """Ours over theirs. The fall gate is no part of it."""
    kind: Literal["env_reward", "shaping_reward"]
    kind = "env_reward" if record == "env_reward" else "shaping_reward"
    ours, theirs = trained_on(ours), trained_on(theirs)
    whole = _count_lead(lambda episode: episode.fault is None, ours, theirs)
    by_return = whole.or_else(_return_lead(kind, ours, theirs, config.rank_without_falls))
    if record == kind:
        return by_return
    return _count_lead(partial(_passed, record), ours, theirs).or_else(by_return)


def passes(record: Record, episodes: Sequence[Episode]) -> list[bool]:
    """For a rate's record, which episodes count in a model's favour, of those that may."""
    return [_passed(record, episode) for episode in trained_on(episodes)]


def _passed(record: Record, episode: Episode) -> bool:
    if record == "success_rate":
        return counts_as(episode, "success")
    return episode.fault is None and not episode.fell


def _count_lead(
    counts: Callable[[Episode], bool], ours: Sequence[Episode], theirs: Sequence[Episode]
) -> Lead:
    """McNemar's statistic: only the seeds on which they differ say anything."""
    sizes = Counter(episode.task for episode in ours)
    whole = lcm(*sizes.values())  # integer weights, so that a tie is exact
    gains = [
        (counts(a) - counts(b)) * (whole // sizes[a.task])
        for a, b in zip(ours, theirs, strict=True)
    ]
    squares = sum(gain * gain for gain in gains)
    return Lead(sum(gains) / sqrt(squares)) if squares else Lead()


def _return_lead(
    kind: str, ours: Sequence[Episode], theirs: Sequence[Episode], without_falls: bool
) -> Lead:
    """The paired t statistic, of means that may each leave some seeds out."""
    counted = [
        [bool(each.fault) or not (without_falls and each.fell) for each in side]
        for side in (ours, theirs)
    ]
    has_mean = [
        any(count and not each.fault for count, each in zip(counts, side, strict=True))
        for counts, side in zip(counted, (ours, theirs), strict=True)
    ]
    if has_mean[0] != has_mean[1]:  # a model that always falls ranks below every other
        return _count_lead(partial(_passed, "fall_rate"), ours, theirs)
    if not has_mean[0]:
        counted = [[True] * len(ours)] * 2
    (our_mean, our_parts), (their_mean, their_parts) = (
        _mean_and_parts(side, kind, counts)
        for side, counts in zip((ours, theirs), counted, strict=True)
    )
    difference, degrees = our_mean - their_mean, min(map(sum, counted)) - 1
    if not difference:
        return Lead()
    if not degrees:
        return Lead(copysign(1, difference), 0)
    error = standard_error([a - b for a, b in zip(our_parts, their_parts, strict=True)])
    return Lead(difference / error if error else copysign(inf, difference), degrees)


def _mean_and_parts(
    episodes: Sequence[Episode], kind: str, counted: Sequence[bool]
) -> tuple[float, list[float]]:
    """The mean of those that count, and each seed's part in its error (the delta method)."""
    rows = list(zip(episodes, returns(episodes, kind), counted, strict=True))
    tasks = by_task([(episode, value) for episode, value, counts in rows if counts])
    mean = mean_of_tasks([*tasks.values()])
    assert mean is not None
    return mean, [
        (value - mean) * len(rows) / (len(tasks) * len(tasks[episode.task or ""])) if counts else 0
        for episode, value, counts in rows
    ]
