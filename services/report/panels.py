"""Draws a comparison's panels, for the page and for a paper alike."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from footfall.services.report.comparison import Result
from footfall.services.report.plot import Pen, scale, tick
from footfall.services.report.tables import time_unit

MARKERS = "os^DvPXp"  # so that groups differ without colour too
_TAIL = (0, (1, 1.5))


def label(result: Result) -> str:
    early = f", {len(result.short)} ended early" * bool(result.short)
    unscored = f", {result.seeds - result.scored} not scored" * (0 < result.scored < result.seeds)
    return f"{result.group.label} (n = {result.seeds}{early}{unscored})"


def has(results: Sequence[Result], score: str, panel: str) -> bool:
    if panel == "final":
        return any(score in result.finals for result in results)
    bands = ((result, result.bands.get((score, panel))) for result in results)
    return any(band and 2 * band.estimates.seeds.max() > each.seeds for each, band in bands)


def draw_curves(axes: Axes, results: Sequence[Result], score: str, over: str) -> None:
    """Solid where every seed counts. Dotted where only most of them do."""
    bands = [result.bands.get((score, over)) for result in results]
    longest = max(band.x[-1] for band in bands if band)
    unit, name = (1, "steps") if over == "steps" else time_unit(longest)
    for index, (result, band) in enumerate(zip(results, bands, strict=True)):
        if band is None:
            continue
        x, found, colour = band.x / unit, band.estimates, Pen.number(index).colour
        whole, half = found.seeds == result.seeds, 2 * found.seeds > result.seeds
        iqm = np.where(half, found.iqm, np.nan)
        axes.plot(x, iqm, color=colour, linestyle=_TAIL, linewidth=1)
        axes.plot(x, np.where(whole, iqm, np.nan), color=colour)
        if (ends := np.flatnonzero(whole if whole.any() else half)).size:
            marked = [*ends[3 * index + 8 : -8 : 25], ends[-1]]
            axes.plot(x[marked], iqm[marked], MARKERS[index], color=colour, ms=4, mec="w", mew=0.3)
        for where, alpha in (half, 0.07), (whole, 0.12):
            axes.fill_between(x, found.low, found.high, where, color=colour, alpha=alpha, lw=0)
    x_label = name if over == "steps" else f"{name} of training"
    scale(axes, x_label, shares=score.endswith("_rate"), from_zero=score == "reset_step")


def draw_finals(axes: Axes, results: Sequence[Result], score: str, x_label: str) -> None:
    """A row for each group: its estimate and interval, and a tick for each seed."""
    for index, result in enumerate(results):
        if final := result.finals.get(score):
            colour, below = Pen.number(index).colour, [index + 0.3] * len(final.values)
            axes.plot(final.values, below, "|", color=colour, ms=4, mew=0.8)
            if final.interval:
                axes.hlines(index, *final.interval, color=colour, linewidth=4, alpha=0.35)
            axes.plot(final.iqm, index, MARKERS[index], color=colour, ms=5)
    axes.set(xlabel=x_label, yticks=[], ylim=(len(results) - 0.3, -0.5))
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
    axes.xaxis.set_major_formatter(PercentFormatter(1) if score.endswith("_rate") else tick)
