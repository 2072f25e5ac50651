"""Draws curves as SVG. A user's text never comes here: names and legends are the page's."""

import io
import re
from collections.abc import Sequence
from dataclasses import dataclass

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter
from numpy.typing import NDArray

MOST_POINTS = 1500  # in a chart, over all its curves
MOST_POINTS_IN_A_CURVE = 250
MOST_DOTS = 40  # in a curve whose points are marked
MOST_BANDS = 4  # more would hide each other
MOST_STAGES = 12  # that are marked

# Paul Tol's vibrant and muted schemes, which colour-blind readers can tell apart.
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
    star: tuple[float, float] | None = None


def draw(
    curves: Sequence[Curve],
    x_label: str,
    name: str,
    *,
    shares: bool = False,
    from_zero: bool = False,
    stages: Sequence[tuple[float, int]] = (),
) -> str:
    """An `<svg>` element. `name` sets its ids apart from those of the page's other charts."""
    with matplotlib.style.context(["default", _STYLE | {"svg.hashsalt": name}]):
        figure = Figure(figsize=(5, 2.9))
        axes = figure.add_axes((0.125, 0.17, 0.84, 0.75))
        most = min(MOST_POINTS_IN_A_CURVE, max(MOST_DOTS, MOST_POINTS // len(curves)))
        for curve in curves:
            _draw_curve(axes, curve, most, band=len(curves) <= MOST_BANDS)
        for x, stage in stages if len(stages) <= MOST_STAGES else ():
            axes.axvline(x, color=_FAINT, linewidth=0.8, linestyle=(0, (3, 3)))
            above = axes.get_xaxis_transform()
            axes.text(x, 1.02, str(stage), transform=above, color=_FAINT, ha="center")
        _scale(axes, x_label, shares=shares, from_zero=from_zero)
        text = io.StringIO()
        metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        figure.savefig(text, format="svg", transparent=True, metadata=metadata)
    return _inline(text.getvalue())


def _draw_curve(axes: Axes, curve: Curve, most: int, *, band: bool) -> None:
    points, pen = _thinned(curve.points, most), curve.pen
    # Stages have different rewards, so no line joins them.
    changes = np.flatnonzero(np.diff(points[:, 4])) + 1
    apart = np.insert(points, changes if len(changes) <= MOST_STAGES else [], np.nan, axis=0)
    x, y, low, high, _ = apart.T
    marker = "o" if len(points) <= MOST_DOTS else ""
    axes.plot(x, y, color=pen.colour, dashes=pen.dashes, marker=marker, markersize=3)
    if band and np.isfinite(low).any():
        limits = axes.dataLim.frozen()  # the interval of a few episodes must not flatten the curve
        axes.fill_between(x, low, high, color=pen.colour, alpha=0.14, linewidth=0)
        axes.dataLim.set(limits)
    if curve.star:
        axes.plot(*curve.star, "*", color=pen.colour, markersize=13, mec="white", mew=0.7, zorder=3)


def _thinned(points: NDArray[np.float64], most: int) -> NDArray[np.float64]:
    """Means over equal spans of x, where there are too many points. No mean spans two stages."""
    if len(points) <= most:
        return points
    x, stage = points[:, 0], points[:, 4]
    span = np.digitize(x, np.linspace(x.min(), x.max(), most, endpoint=False))
    begins = np.diff(span, prepend=-1) != 0
    if len(changes := np.flatnonzero(np.diff(stage)) + 1) <= MOST_STAGES:
        begins[changes] = True
    starts = np.flatnonzero(begins)
    means: NDArray[np.float64] = np.add.reduceat(points, starts)
    return means / np.diff(starts, append=len(points))[:, None]


def _scale(axes: Axes, x_label: str, *, shares: bool, from_zero: bool) -> None:
    axes.set_xlabel(x_label)
    axes.set_xlim(0, axes.dataLim.xmax * 1.04 or 1)
    axes.margins(y=0.09)
    for axis in axes.xaxis, axes.yaxis:
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
        axis.set_major_formatter(_tick)
    if shares:
        axes.set_ylim(-0.05, 1.05)
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    elif from_zero:
        axes.set_ylim(0, axes.dataLim.ymax * 1.09 or 1)


def _tick(value: float, position: int) -> str:
    for size, suffix in (1e9, "G"), (1e6, "M"), (1e3, "k"):
        if size <= abs(value) < 1000 * size:
            return f"{value / size:g}{suffix}".replace("-", "−")
    return f"{value:g}".replace("-", "−")


def _inline(svg: str) -> str:
    """Without the XML prologue, the ids that every figure shares, and digits that do not show."""
    svg = re.sub(r'<g id="[^"]*"', "<g", svg[svg.index("<svg") :])
    svg = re.sub(r' d="[^"]*"', lambda path: re.sub(r"(\.\d\d)\d+", r"\1", path[0]), svg)
    return re.sub(r"\s+", " ", svg)
