"""Draws curves as SVG. A user's text never comes here: names and legends are the page's."""

import io
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, PercentFormatter
from numpy.typing import NDArray

MOST_POINTS = 1500  # in a chart, over all its curves
MOST_POINTS_IN_A_CURVE = 250
MOST_DOTS = 40  # in a curve whose points are marked
MOST_SPREADS = 4  # curves whose intervals or ranges are drawn; more would hide each other
MOST_STAGES = 12  # that are marked

# From Paul Tol's schemes for colour-blind readers.
_COLOURS = ("#0077bb", "#ee7733", "#009988", "#cc3311", "#332288", "#ee3377", "#999933", "#33bbee")
_DASHES = ((), (4, 2), (1, 1.5), (5, 1.5, 1, 1.5))
_FAINT = "#667085"
_STYLE = {
    "svg.fonttype": "none",
    "font.family": "sans-serif",
    "font.size": 10,
    "axes.edgecolor": "#c3c9d4",
    "axes.labelcolor": _FAINT,
    "axes.grid": True,
    "axes.spines.left": False,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "grid.color": "#eaecf0",
    "xtick.color": _FAINT,
    "ytick.color": _FAINT,
    "xtick.major.size": 0,
    "ytick.major.size": 0,
    "xtick.major.pad": 6,
    "lines.linewidth": 1.6,
}


@dataclass(frozen=True)
class Pen:
    """How one run is drawn, in every chart and legend."""

    colour: str
    dashes: tuple[float, ...]  # in line widths

    @classmethod
    def number(cls, index: int) -> "Pen":
        turn, colour = divmod(index, len(_COLOURS))
        return cls(_COLOURS[colour], _DASHES[turn % len(_DASHES)])


@dataclass(frozen=True)
class Curve:
    pen: Pen
    points: NDArray[np.float64]  # [n, 5]: x, y, an interval's low and high or NaN, and the stage
    hollow: Sequence[tuple[float, float]] = ()  # those of them that rest on only a few episodes
    star: tuple[float, float] | None = None
    dotted: bool = True  # at each point, if they are few


def draw(
    curves: Sequence[Curve],
    x_label: str,
    name: str,
    *,
    shares: bool = False,
    from_zero: bool = False,
    whole: bool = False,
    against_target: bool = False,
    stages: Sequence[tuple[float, int]] = (),
) -> str:
    def paint(axes: Axes) -> None:
        most = min(MOST_POINTS_IN_A_CURVE, max(MOST_DOTS, MOST_POINTS // len(curves)))
        for curve in curves:
            _draw_curve(axes, curve, most, spread=len(curves) <= MOST_SPREADS)
        for x, stage in stages if len(stages) <= MOST_STAGES else ():
            axes.axvline(x, color=_FAINT, linewidth=0.8, linestyle=(0, (3, 3)))
            above = axes.get_xaxis_transform()
            axes.text(x, 1.02, str(stage), transform=above, color=_FAINT, ha="center")
        scale(axes, x_label, shares=shares, from_zero=from_zero)
        if whole:
            axes.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], integer=True))
        if against_target:
            axes.axhline(1, color=_FAINT, linewidth=0.8, zorder=1.8)
            axes.set_ylim(min(0, axes.dataLim.ymin) - 0.05, max(1, axes.dataLim.ymax) + 0.08)
            axes.yaxis.set_major_formatter(PercentFormatter(1))

    return chart(name, paint)


def chart(name: str, paint: Callable[[Axes], None]) -> str:
    """An `<svg>` element. `name` sets its ids apart from those of the page's other charts."""
    with matplotlib.style.context(["default", _STYLE | {"svg.hashsalt": name}]):
        figure = Figure(figsize=(5, 2.6))
        paint(figure.add_axes((0.115, 0.185, 0.865, 0.735)))
        text = io.StringIO()
        metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        figure.savefig(text, format="svg", transparent=True, metadata=metadata)
    return _inline(text.getvalue())


def _draw_curve(axes: Axes, curve: Curve, most: int, *, spread: bool) -> None:
    is_long, colour = len(curve.points) > most, curve.pen.colour
    points = thinned(curve.points, most) if is_long else curve.points
    # Stages have different rewards, so no line joins them.
    x, y, low, high, _ = np.insert(points, _stage_starts(points), np.nan, axis=0).T
    marker = "o" if curve.dotted and len(points) <= MOST_DOTS else ""
    axes.plot(x, y, color=colour, dashes=curve.pen.dashes, marker=marker, markersize=3)
    if spread and is_long:
        axes.fill_between(x, low, high, color=colour, alpha=0.18, linewidth=1)
    elif spread:
        whiskers = np.column_stack([low, high, np.full_like(x, np.nan)]).ravel()
        # A bare artist leaves the scale alone. A wide interval would flatten the curve.
        axes.add_artist(Line2D(x.repeat(3), whiskers, color=colour, alpha=0.35, linewidth=1))
    if curve.hollow and not is_long:
        axes.plot(*zip(*curve.hollow, strict=True), "o", color=colour, mfc="w", ms=4, mew=0.9)
    if curve.star:
        axes.plot(*curve.star, "*", color=colour, ms=13, mec="w", mew=0.7, zorder=3, clip_on=False)


def thinned(points: NDArray[np.float64], most: int) -> NDArray[np.float64]:
    """The mean and the range in each of `most` equal spans of x, so that a collapse still shows."""
    x, y, _, _, stage = points.T
    span = np.digitize(x, np.linspace(x.min(), x.max(), most, endpoint=False))
    starts = np.union1d(np.flatnonzero(np.diff(span, prepend=-1)), _stage_starts(points))
    means = np.add.reduceat(points[:, :2], starts) / np.diff(starts, append=len(x))[:, None]
    ranges = np.minimum.reduceat(y, starts), np.maximum.reduceat(y, starts)
    return np.column_stack([means, *ranges, stage[starts]])


def _stage_starts(points: NDArray[np.float64]) -> NDArray[np.intp]:
    starts = np.flatnonzero(np.diff(points[:, 4])) + 1
    return starts if points[-1, 4] <= MOST_STAGES else starts[:0]


def scale(axes: Axes, x_label: str, *, shares: bool, from_zero: bool) -> None:
    axes.set_xlabel(x_label)
    axes.set_xlim(0, axes.dataLim.xmax * 1.04 or 1)
    axes.margins(y=0.09)
    for axis in axes.xaxis, axes.yaxis:
        axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 2.5, 5, 10]))
        axis.set_major_formatter(tick)
    if shares:
        axes.set_ylim(-0.05, 1.05)
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    elif from_zero:
        axes.set_ylim(0, axes.dataLim.ymax * 1.09 or 1)


def tick(value: float, position: float = 0) -> str:
    for size, suffix in (1e9, "B"), (1e6, "M"), (1e3, "k"):
        if size <= abs(value) < 1000 * size:
            return f"{value / size:g}{suffix}".replace("-", "−")
    return f"{value:g}".replace("-", "−")


def _inline(svg: str) -> str:
    """Without the XML prologue, the ids that every figure shares, and digits that do not show."""
    svg = re.sub(r'<g id="[^"]*"', "<g", svg[svg.index("<svg") :])
    svg = re.sub(r' d="[^"]*"', lambda path: re.sub(r"(\.\d\d)\d+", r"\1", path[0]), svg)
    return re.sub(r"\s+", " ", svg)
