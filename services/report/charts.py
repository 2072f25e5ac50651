"""Which charts a page has, and what goes into each."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from math import nan
from operator import itemgetter

import numpy as np

from footfall.core.scores import ZooEntry
from footfall.services.report import panels
from footfall.services.report.comparison import Comparison, info_name, title
from footfall.services.report.history import Stretch
from footfall.services.report.plot import Curve, Pen, chart, draw
from footfall.services.report.runs import Run
from footfall.services.report.tables import time_unit
from footfall.services.starts import target_share
from footfall.services.tables import printable

Drawn = Sequence[tuple[Run, Pen]]

_TITLES = {
    "reset_step": "Reset step",
    "target_share": "Return as a share of the target",
    "env_reward": "Return",
    "shaping_reward": "Shaping reward",
    "success_rate": "Success rate",
    "held_out_success_rate": "Held-out success rate",
    "fall_rate": "Fall rate",
    "length": "Episode length",
    "training_return": "Return while exploring",
    "steps_per_second": "Steps a second",
    "updates_per_second": "Updates a second",
}
_OF_TRAINING = ("training_return", "steps_per_second", "updates_per_second")
_RETURNS = ("env_reward", "shaping_reward", "training_return")


@dataclass(frozen=True)
class Chart:
    title: str
    svg: str


def learning_charts(runs: Drawn, group: int) -> list[Chart]:
    """For runs on one env. `group` numbers that env among the page's."""
    is_shaped = any(
        each.shaping_reward != each.env_reward for run, _ in runs for each in run.scored
    )
    rates = ("success_rate", "held_out_success_rate", "fall_rate")
    scores = ["reset_step", "target_share", "env_reward", *["shaping_reward"] * is_shaped, *rates]
    measures = [*product(scores, ("steps", "seconds")), ("length", "steps")]
    named = dict.fromkeys(name for run, _ in runs for each in run.scored for name in each.info)
    measures += [(f"info[{name}]", "steps") for name in named]
    return list(_charts(runs, [*measures, ("training_return", "steps")], group))


def group_charts(comparison: Comparison, lead: str | None, place: int) -> list[Chart]:
    """Across seeds: the leading score in full, and the others over steps."""
    score, final = comparison.lead(lead)
    drawn = comparison.drawn(final)
    others = [(each, "steps") for each in comparison.scores if each not in (score, "length")]
    charts = []
    for name, panel in (score, "steps"), (score, "seconds"), (final, "final"), *others:
        if not panels.has(drawn, name, panel):
            continue
        if panel == "final":
            words = f"{title(name)} of the final models"
            paint = partial(panels.draw_finals, results=drawn, score=name, x_label="")
        else:
            words = f"{title(name)} across seeds, over {'steps' if panel == 'steps' else 'time'}"
            paint = partial(panels.draw_curves, results=drawn, score=name, over=panel)
        charts.append(Chart(words, chart(f"groups {place} {name} {panel}", paint)))
    return charts


def throughput_charts(runs: Drawn) -> list[Chart]:
    return list(_charts(runs, [("steps_per_second", "seconds"), ("updates_per_second", "seconds")]))


def _charts(runs: Drawn, measures: Sequence[tuple[str, str]], group: int = 0) -> Iterator[Chart]:
    longest = max((each.seconds for run, _ in runs for each in run.timeline), default=0)
    for measure, over in measures:
        unit, label = (1, "steps") if over == "steps" else time_unit(longest)
        curves = [_curve(run, pen, measure, over, unit) for run, pen in runs]
        if curves := [curve for curve in curves if len(curve.points)]:
            svg = draw(
                curves,
                label if over == "steps" else f"{label} of training",
                f"{group} {measure} {over}",
                shares=measure.endswith("_rate"),
                from_zero=measure.endswith(("length", "per_second", "reset_step")),
                whole=measure == "reset_step",
                against_target=measure == "target_share",
                stages=_stage_marks(runs[0][0], over, unit) if len(runs) == 1 else (),
            )
            words = _TITLES.get(measure) or printable(info_name(measure))
            yield Chart(f"{words}, over {'steps' if over == 'steps' else 'time'}", svg)


def _curve(run: Run, pen: Pen, measure: str, over: str, unit: float) -> Curve:
    if measure == "reset_step":
        return _staircase(run, pen, over, unit)
    if run.visits and measure in _RETURNS:  # they grow as the start moves back, learning or not
        return Curve(pen, np.empty((0, 5)))
    is_score, is_joined = measure not in _OF_TRAINING, bool(run.visits)
    rows = [
        (
            getattr(each, over) / unit,
            value,
            *_interval(each, measure),
            0 if is_joined else each.stage,
        )
        for each in (run.scored if is_score else run.history.stretches)
        if (value := _value(each, measure)) is not None
    ]
    points = np.array(sorted(rows, key=itemgetter(0)), float).reshape(-1, 5)
    points = points[np.isfinite(points[:, 1])]
    if not is_score:
        return Curve(pen, points)

    def places(entries: Iterable[ZooEntry]) -> list[tuple[float, float]]:
        pairs = ((getattr(each, over) / unit, _value(each, measure)) for each in entries)
        return [(x, y) for x, y in pairs if y is not None]

    hollow = places(each for each in run.scored if not each.complete)
    return Curve(pen, points, hollow, next(iter(places(filter(None, [run.best]))), None))


def _staircase(run: Run, pen: Pen, over: str, unit: float) -> Curve:
    rows = [
        (end / unit, visit.start.reset_step, nan, nan, 0)
        for visit in run.visits
        for end in getattr(visit, over)
    ]
    return Curve(pen, np.array(rows, float).reshape(-1, 5), dotted=False)


def _value(each: ZooEntry | Stretch, measure: str) -> float | None:
    if measure == "target_share" and isinstance(each, ZooEntry):
        return target_share(each)
    if measure.startswith("info[") and isinstance(each, ZooEntry):
        return each.info.get(info_name(measure))
    value: float | None = getattr(each, measure)
    return value


def _interval(each: ZooEntry | Stretch, measure: str) -> tuple[float, float]:
    """A checkpoint that was dropped after two or three episodes has one as tall as the chart."""
    if not (isinstance(each, ZooEntry) and each.complete):
        return nan, nan
    if measure == "target_share" and each.start:
        low, high = _interval(each, "env_reward")
        return low / each.start.target, high / each.start.target
    if measure.startswith("info["):
        return each.info_interval(info_name(measure)) or (nan, nan)
    return getattr(each, f"{measure}_interval") or (nan, nan)


def _stage_marks(run: Run, over: str, unit: float) -> list[tuple[float, int]]:
    if run.visits:  # the reset step's chart shows its stages
        return []
    return [(getattr(end, over) / unit, stage + 1) for stage, end in run.stage_ends.items()]
