"""Small charts, one for each task. The template draws them, so a task's name stays text.

Matplotlib would take seconds for fifty, and a megabyte.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from math import isfinite

import numpy as np
from numpy.typing import NDArray

from footfall.core.latents import Latent
from footfall.services.report.charts import Drawn
from footfall.services.report.plot import Pen, thinned, tick
from footfall.services.report.tables import figure

MOST_POINTS = 30  # in a curve. A task has few episodes in an evaluation, so means read better
MOST_LATENTS = 16  # dimensions that are drawn


@dataclass(frozen=True)
class Line:
    pen: Pen
    path: str  # in a square of 100, from its top left
    end: tuple[float, float]


@dataclass(frozen=True)
class TaskCurve:
    name: str
    held_out: bool
    low: str
    high: str
    lines: Sequence[Line]


@dataclass(frozen=True)
class TaskCurves:
    title: str
    last_step: str
    curves: Sequence[TaskCurve]


def task_curves(runs: Drawn) -> TaskCurves | None:
    """Each task's success over steps, or else its return. None for an env of one task."""
    scored = [(pen, e, task) for run, pen in runs for e in run.scored for task in e.tasks]
    has_success = any(task.success_rate is not None for _, _, task in scored)
    rows: dict[tuple[bool, str], dict[Pen, list[tuple[float, ...]]]]
    rows = defaultdict(lambda: defaultdict(list))
    for pen, entry, task in scored:
        value = task.success_rate if has_success else task.env_reward
        if value is not None and isfinite(value):
            rows[task.held_out, task.name][pen].append((entry.steps, value, 0, 0, entry.stage))
    if not rows:
        return None
    last, curves = max(entry.steps for _, entry, _ in scored) or 1, []
    for (held_out, name), by_pen in sorted(rows.items()):
        points = {pen: _few(np.array(each, float)) for pen, each in by_pen.items()}
        values = np.concatenate([each[:, 1] for each in points.values()])
        low, high = (0, 1) if has_success else (values.min(), values.max())
        lines = [_line(pen, each, last, low, high) for pen, each in points.items()]
        ends = ("0%", "100%") if has_success else (figure(low), figure(high))
        curves.append(TaskCurve(name, held_out, *ends, lines))
    title = f"{'Success' if has_success else 'Return'} on each task, over steps"
    return TaskCurves(title, tick(float(f"{last:.3g}")), curves)


def _few(points: NDArray[np.float64]) -> NDArray[np.float64]:
    return thinned(points, MOST_POINTS) if len(points) > MOST_POINTS else points


def _line(pen: Pen, points: NDArray[np.float64], last: int, low: float, high: float) -> Line:
    xs = 100 * points[:, 0] / last
    ys = 100 * (high - points[:, 1]) / (high - low) if high > low else np.full_like(xs, 50)
    places = list(zip(xs.round(1).tolist(), ys.round(1).tolist(), strict=True))
    return Line(pen, "M" + " ".join(f"{x:g},{y:g}" for x, y in places), places[-1])


@dataclass(frozen=True)
class Mark:
    """A mean and a σ either side, in % of the axis."""

    low: float
    middle: float
    high: float
    words: str


@dataclass(frozen=True)
class LatentPlot:
    reach: str  # the axis of each dimension runs from minus this to this
    dimensions: int
    rows: Mapping[str, Sequence[Mark]]  # by task


def latent_plot(latents: Mapping[str, Latent]) -> LatentPlot:
    def pairs(latent: Latent) -> Iterable[tuple[float, float]]:
        return zip(latent.mean[:MOST_LATENTS], latent.std, strict=False)

    reach = max(abs(mean) + std for each in latents.values() for mean, std in pairs(each))
    reach = np.ceil(10 * reach) / 10 or 1

    def mark(mean: float, std: float) -> Mark:
        low, middle, high = (round(50 + 50 * (mean + k * std) / reach, 1) for k in (-1, 0, 1))
        return Mark(low, middle, high, f"{mean:.2f} ± {std:.2g}".replace("-", "−"))

    rows = {name: [mark(*pair) for pair in pairs(each)] for name, each in latents.items()}
    return LatentPlot(f"{reach:g}", len(next(iter(latents.values())).mean), rows)
