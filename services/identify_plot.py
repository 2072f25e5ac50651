"""The results of `identify`, as a figure."""

from math import ceil
from pathlib import Path

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from footfall.services.identify_tables import Result
from footfall.services.report.plot import Pen
from footfall.services.tables import printable

COLUMNS = 3
_COLOURS = {
    name: Pen.number(at).colour for at, name in enumerate(("offline", "online", "ensemble"))
}
_GREY = "#98a2b3"


def draw(result: Result, file: Path) -> None:
    """A panel for each parameter, and one for the returns."""
    names = list(result["ranges"])
    count = len(names) + bool(result["returns"])
    rows, columns = ceil(count / COLUMNS), min(count, COLUMNS)
    style = {"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False}
    with matplotlib.style.context(["default", style]):
        height = 3.3 if result["returns"] else 1.5
        figure = Figure(figsize=(4 * columns, height * rows), layout="constrained")
        panels = [figure.add_subplot(rows, columns, at + 1) for at in range(count)]
        for name, axes in zip(names, panels, strict=False):
            axes.set_title(printable(name))
            (_against_truth if result["returns"] else _in_range)(axes, result, name)
        if result["returns"]:
            panels[0].legend(frameon=False)
            _returns(panels[-1], result)
        figure.savefig(file, dpi=120)


def _against_truth(axes: Axes, result: Result, name: str) -> None:
    draws, span = result["draws"], result["ranges"][name]
    truths = [draw["truth"][name] for draw in draws]
    axes.plot(span, span, color=_GREY, linewidth=0.8)
    for (method, colour), marker in zip(_COLOURS.items(), "o+x", strict=True):
        values = [draw["estimates"][method][name] for draw in draws]
        spreads = [draw["offline"][name]["spread"] for draw in draws] if marker == "o" else None
        label = f"{method} ± spread" if spreads else method
        axes.errorbar(truths, values, spreads, fmt=marker, color=colour, mfc="none", label=label)
    axes.set(xlabel="true", ylabel="estimated")


def _in_range(axes: Axes, result: Result, name: str) -> None:
    found = result["parameters"][name]
    colour = _COLOURS["offline"] if found["identified"] else _GREY
    axes.errorbar(found["estimate"], 0, xerr=found["spread"], fmt="o", color=colour, clip_on=False)
    label = f"{found['estimate']:.4g} ± {found['spread']:.2g}"
    axes.set(xlim=result["ranges"][name], yticks=[])
    axes.set_xlabel(label + ("" if found["identified"] else ", not identified"))
    axes.spines.left.set_visible(False)


def _returns(axes: Axes, result: Result) -> None:
    for method, mean in result["returns"].items():
        interval = result["return_intervals"][method]
        half = interval[1] - mean if interval else None
        axes.bar(method, mean, yerr=half, color=_COLOURS.get(method, _GREY))
    axes.set_title("return, with its 95% interval")
