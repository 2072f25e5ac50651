"""The side-by-side benchmark's learning curves: a panel for each task, a line for each trial."""

from collections.abc import Sequence
from math import ceil
from pathlib import Path

from compare_table import by_task
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, NullFormatter
from trials import SYSTEMS, Trial, current

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = dict(zip(SYSTEMS, ("#D55E00", "#0072B2", "#56B4E9", "#009E73", "#CC79A7"), strict=True))
COLUMNS = 3


def plot(every_trial: Sequence[Trial], path: Path) -> None:
    trials = current(every_trial)
    tasks = by_task(trials)
    rows = ceil((len(tasks) + 1) / COLUMNS)  # the legend takes a panel
    figure = Figure(figsize=(3.4 * COLUMNS, 2.7 * rows), layout="constrained")
    panels = figure.subplots(rows, COLUMNS, squeeze=False).ravel()
    for panel, ((env, score), systems) in zip(panels, tasks.items(), strict=False):
        panel.axhline(score, color="grey", linestyle="--", linewidth=0.8)
        for system, runs in systems.items():
            for run in runs:
                seconds, returns = ([point[i] for point in run.curve] for i in (0, 2))
                panel.plot(seconds, returns, color=COLOURS[system], linewidth=1, alpha=0.8)
                if run.reached:
                    panel.plot(run.reached.seconds, score, "o", color=COLOURS[system], markersize=5)
        panel.set(title=env, xscale="log", xlabel="seconds from launch", ylabel="return")
        panel.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
        panel.xaxis.set_major_formatter("{x:,.0f}")
        panel.xaxis.set_minor_formatter(NullFormatter())
        panel.spines[["top", "right"]].set_visible(False)
    for panel in panels[len(tasks) :]:
        panel.set_axis_off()
    shown = [system for system in SYSTEMS if any(trial.system == system for trial in trials)]
    keys = [Line2D([], [], color=COLOURS[system], label=SYSTEMS[system]) for system in shown]
    held = "the score, held on fresh seeds"
    keys.append(Line2D([], [], color="grey", linestyle="--", marker="o", label=held))
    panels[len(tasks)].legend(handles=keys, loc="center", frameon=False)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=90)
