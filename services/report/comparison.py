"""Groups of runs, compared across their seeds: along the way, and at the end."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import inf, isfinite, nan
from statistics import fmean
from typing import Any

import numpy as np

from footfall.core.scores import Scores, ZooEntry
from footfall.services.report.estimates import (
    CURVE_RESAMPLES,
    FEWEST_SEEDS,
    Estimates,
    Numbers,
    estimate,
)
from footfall.services.report.groups import Group
from footfall.services.report.runs import Run
from footfall.services.tables import printable

POINTS = 100  # on the axis that an env's groups share
MOST_DRAWN = 8  # groups of one env; there are no more colours that everyone can tell apart
MOST_NAMED = 5  # runs in one note
AXES = ("steps", "seconds")
TITLES = {
    "reset_step": "Reset step",
    "success_rate": "Success rate",
    "env_reward": "Return",
    "shaping_reward": "Shaping reward",
    "held_out_success_rate": "Held-out success rate",
    "fall_rate": "Fall rate",
    "length": "Episode length",
}
_LOWER_IS_BETTER = ("fall_rate", "reset_step")


@dataclass(frozen=True)
class Band:
    """A group's estimates along an axis, wherever one of its seeds was scored before and after."""

    x: Numbers
    estimates: Estimates


@dataclass(frozen=True)
class Final:
    values: Sequence[float]  # one for each seed that has a final score
    iqm: float
    interval: tuple[float, float] | None


@dataclass(frozen=True, eq=False)
class Result:
    group: Group
    bands: dict[tuple[str, str], Band]  # by score and axis
    finals: dict[str, Final]  # by score
    short: Sequence[Run]  # that ended before their time

    @property
    def seeds(self) -> int:
        return len(self.group.by_seed)

    @property
    def scored(self) -> int:
        """The seeds that have final scores."""
        return max((len(final.values) for final in self.finals.values()), default=0)

    def summary(self) -> dict[str, Any]:
        group = self.group
        return {
            "env": group.env,
            "label": group.label,
            "settings": dict(group.settings),
            "runs": [run.name for run in group.runs],
            "seeds": list(group.by_seed),
            "ended_early": [run.name for run in self.short],
            "final": {score: vars(final) for score, final in self.finals.items()},
        }


@dataclass(frozen=True)
class Comparison:
    """Of one env."""

    env: str
    scores: Sequence[str]  # those that its runs have, the leading one first
    results: Sequence[Result]

    def lead(self, asked: str | None) -> tuple[str, str]:
        """The score for curves, and that for final models, which have no reset step."""
        score = asked or next(iter(self.scores), "")
        return score, "env_reward" if score == "reset_step" else score

    def drawn(self, score: str) -> list[Result]:
        """Of too many groups, those that ended best."""
        sign = -1 if score in _LOWER_IS_BETTER else 1

        def merit(result: Result) -> tuple[float, float]:
            final, band = result.finals.get(score), result.bands.get((score, "steps"))
            last = sign * band.estimates.iqm[-1] if band else -inf
            return sign * final.iqm if final else -inf, last

        best = sorted(self.results, key=merit, reverse=True)[:MOST_DRAWN]
        return [result for result in self.results if result in best]


def title(score: str) -> str:
    return TITLES.get(score) or printable(info_name(score))


def info_name(score: str) -> str:
    return score.removeprefix("info[").removesuffix("]")


def value_of(scores: Scores, name: str) -> float | None:
    if name == "reset_step":
        return scores.start.reset_step if isinstance(scores, ZooEntry) and scores.start else None
    value: float | None = (
        scores.info.get(info_name(name)) if name not in TITLES else getattr(scores, name)
    )
    return value if value is not None and isfinite(value) else None


def compare(env: str, groups: Sequence[Group]) -> Comparison:
    runs = [run for group in groups for run in group.runs]
    known = [each for run in runs for each in (*run.scored, run.final and run.final.scores) if each]
    scores = [name for name in TITLES if any(value_of(each, name) is not None for each in known)]
    if all(each.shaping_reward == each.env_reward for each in known):
        scores = [name for name in scores if name != "shaping_reward"]
    scores += dict.fromkeys(f"info[{name}]" for each in known for name in each.info)
    ends = {
        over: max((getattr(e, over) for run in runs for e in run.scored), default=0)
        for over in AXES
    }
    grids = {over: np.linspace(0, end, POINTS + 1) for over, end in ends.items()}
    results = []
    for group in groups:
        bands = {
            (score, over): band
            for score in scores
            for over, grid in grids.items()
            if (band := _band(group, score, over, grid))
        }
        finals = {score: final for score in scores if (final := _final(group, score))}
        results.append(Result(group, bands, finals, _short(group)))
    return Comparison(env, scores, results)


def _band(group: Group, score: str, over: str, grid: Numbers) -> Band | None:
    curves = {run: curve for run in group.runs if (curve := _curve(run, score, over)) is not None}
    if not curves:
        return None
    shared = max(x[0] for x, _ in curves.values()), min(x[-1] for x, _ in curves.values())
    grid = np.union1d(grid, shared)
    rows = []
    for runs in group.by_seed.values():
        if own := [np.interp(grid, *curves[run], nan, nan) for run in runs if run in curves]:
            with np.errstate(invalid="ignore"):
                rows.append(np.nansum(own, axis=0) / np.isfinite(np.array(own)).sum(0))
    values = np.array(rows)
    known = np.isfinite(values).any(0)
    return Band(grid[known], estimate(values[:, known], CURVE_RESAMPLES))


def _curve(run: Run, score: str, over: str) -> tuple[Numbers, Numbers] | None:
    if run.visits and score != "reset_step":  # scores from different reset steps do not compare
        return None
    points = {
        getattr(entry, over): value
        for entry in run.sample
        if (value := value_of(entry, score)) is not None
    }
    if not points:
        return None
    x, y = np.array(sorted(points.items()), float).T
    return x, y


def _final(group: Group, score: str) -> Final | None:
    values = []
    for runs in group.by_seed.values():
        own = (value_of(run.final.scores, score) for run in runs if run.final)
        if known := [value for value in own if value is not None]:
            values.append(fmean(known))
    if not values:
        return None
    found = estimate(np.array(values)[:, None])
    interval = float(found.low[0]), float(found.high[0])
    return Final(values, float(found.iqm[0]), interval if len(values) >= FEWEST_SEEDS else None)


def _short(group: Group) -> list[Run]:
    longest = max((run.status.steps for run in group.runs if run.status), default=0)

    def is_short(run: Run) -> bool:
        assert run.record
        status, stop = run.status, run.record.config.stop
        if status is None or status.activity != "finished":
            return not (status and status.running)
        if status.finished or (stop.minutes and status.seconds >= 0.9 * 60 * stop.minutes):
            return False
        if stop.steps:
            return status.steps < stop.steps
        return bool(stop.minutes) or status.steps < 0.9 * longest

    return list(filter(is_short, group.runs))


def cautions(comparisons: Sequence[Comparison], runs: Sequence[Run]) -> Iterator[str]:
    """What a reader must know before trusting the numbers."""
    if apart := [run for run in runs if not run.record]:
        yield f"In no group, for want of their settings: {names(apart)}"
    starts = [start for run in runs if run.record for start in run.record.starts]
    if (commits := sorted({start.commit[:8] for start in starts if start.commit}))[1:]:
        yield f"The runs come from {len(commits)} git commits, such as {' and '.join(commits[:2])}"
    for each in comparisons:
        env = f"{each.env}: " * (len(comparisons) > 1)
        for result in each.results:
            yield from (f"{env}{result.group.label}: {words}" for words in _cautions(result))
        if few := sum(result.seeds < FEWEST_SEEDS for result in each.results):
            yield (
                f"{env}{few} of {len(each.results)} groups ha{'s' if few == 1 else 've'} fewer "
                f"than {FEWEST_SEEDS} seeds, and so no interval"
            )
        if (count := len(each.results)) > MOST_DRAWN:
            yield f"{env}Figures show the {MOST_DRAWN} groups that ended best, of {count}"


def _cautions(result: Result) -> Iterator[str]:
    group = result.group
    if result.short:
        yield f"ended early, and counted as far as they got: {names(result.short)}"
    if unscored := [run for run in group.runs if not run.scored]:
        yield f"in no curve, for want of an evaluation: {names(unscored)}"
    if repeats := [run for runs in group.by_seed.values() if runs[1:] for run in runs]:
        yield f"runs that share a seed are averaged, and count as one: {names(repeats)}"
    if group.unequal:
        values = "; ".join(f"{key} is {' or '.join(each)}" for key, each in group.unequal.items())
        yield f"the simulator's speed gave its runs different defaults, so set them: {values}"
    if result.seeds > 1 and any(run.stage_ends for run in group.runs if not run.visits):
        yield "curves pool the seeds at whichever stage each had reached"


def names(runs: Sequence[Run]) -> str:
    more = f" and {len(runs) - MOST_NAMED:,} more" * (len(runs) > MOST_NAMED)
    return ", ".join(run.name for run in runs[:MOST_NAMED]) + more
