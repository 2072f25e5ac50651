"""The side-by-side benchmark's Markdown tables, from its trials alone."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import inf, prod
from statistics import median

from trials import SYSTEMS, Trial, current

# How many times sooner footfall should be: in the geometric mean, and on each task.
GOALS = {"sb3": (30, 10), "rllib": (30, 10), "sbx": (10, None), "sbx-recipe": (2, None)}


@dataclass(frozen=True)
class Bounds:
    """What is known of a figure. A trial that ended short of its score has no upper bound."""

    low: float
    high: float

    def __truediv__(self, other: "Bounds") -> "Bounds":
        return Bounds(self.low / other.high, self.high / other.low if other.low else inf)

    def words(self, style: str = ",.0f") -> str:
        low, high = format(self.low, style), format(self.high, style)
        if self.high == inf:
            return f"at least {low}" if self.low else "unknown"
        if self.high and not self.low:
            return f"at most {high}"
        return low if low == high else f"{low} to {high}"

    def verdict(self, goal: float) -> str:
        return "met" if self.low >= goal else "missed" if self.high < goal else "unproven"


def to_score(trial: Trial, unit: str) -> Bounds:
    """A trial's `seconds` or `steps` to its score."""
    if trial.reached is None:
        return Bounds(getattr(trial, unit), inf)
    return Bounds(getattr(trial.reached, unit), getattr(trial.reached, unit))


def median_to_score(trials: Sequence[Trial], unit: str = "seconds") -> Bounds:
    each = [to_score(trial, unit) for trial in trials]
    return Bounds(median(b.low for b in each), median(b.high for b in each))


def geometric_mean(ratios: Sequence[Bounds]) -> Bounds:
    root = 1 / len(ratios)
    return Bounds(prod(r.low for r in ratios) ** root, prod(r.high for r in ratios) ** root)


def by_task(trials: Iterable[Trial]) -> dict[tuple[str, float], dict[str, list[Trial]]]:
    """Tasks in the order of their first trials, and systems in the usual one."""
    tasks: dict[tuple[str, float], dict[str, list[Trial]]] = {}
    for trial in trials:
        systems = tasks.setdefault((trial.env, trial.score), {system: [] for system in SYSTEMS})
        systems[trial.system].append(trial)
    return {task: {k: v for k, v in systems.items() if v} for task, systems in tasks.items()}


def ratio(systems: dict[str, list[Trial]], peer: str) -> Bounds | None:
    if peer == "footfall" or not {peer, "footfall"} <= systems.keys():
        return None
    return median_to_score(systems[peer]) / median_to_score(systems["footfall"])


def time_rows(trials: Sequence[Trial]) -> Iterable[list[str]]:
    for (env, score), systems in by_task(trials).items():
        for system, runs in systems.items():
            seconds = [to_score(run, "seconds") for run in runs]
            least = Bounds(min(b.low for b in seconds), min(b.high for b in seconds))
            most = Bounds(max(b.low for b in seconds), max(b.high for b in seconds))
            short = [run for run in runs if not run.reached]
            bests = [max(point.mean_return for point in run.curve) for run in short if run.curve]
            sooner = ratio(systems, system)
            yield [
                f"{env} to {score:,g}",
                SYSTEMS[system],
                f"{len(runs) - len(short)} of {len(runs)}",
                median_to_score(runs).words(),
                f"{least.words()} – {most.words()}" if len(runs) > 1 else "",
                median_to_score(runs, "steps").words(),
                sooner.words(".1f") if sooner else "",
                "; ".join(f"{best:,.0f}" for best in bests),
            ]


def goal_rows(trials: Sequence[Trial]) -> Iterable[list[str]]:
    tasks = by_task(trials)
    for peer, (mean_goal, each_goal) in GOALS.items():
        ratios = [each for systems in tasks.values() if (each := ratio(systems, peer))]
        if not ratios:
            continue
        figures = [("geometric mean", geometric_mean(ratios), mean_goal)]
        if each_goal:
            least = Bounds(min(r.low for r in ratios), min(r.high for r in ratios))
            figures.append(("least of any task", least, each_goal))
        for name, figure, goal in figures:
            yield [
                SYSTEMS[peer],
                f"{len(ratios)} of {len(tasks)}",
                name,
                figure.words(".1f"),
                str(goal),
                figure.verdict(goal),
            ]


def long_rows(trials: Sequence[Trial]) -> Iterable[list[str]]:
    for systems in by_task(trial for trial in trials if trial.long_goal is not None).values():
        for run in systems["footfall"]:
            figures = [f"{value:,.0f}" for value in run.long_result or ()] or [""] * 3
            verdict = "met" if run.long_met else f"missed in {run.limit / 60:g} minutes"
            yield [run.env, f"{run.long_goal:,g}", str(run.seed), *figures, verdict]


def markdown(every_trial: Sequence[Trial]) -> str:
    trials = current(every_trial)
    tables = {
        "Task | System | Runs that reached it | Median seconds | Range | Median steps "
        "| Times footfall's seconds | Best return of a run that fell short": time_rows(trials),
        "Peer | Tasks | Measure | Times footfall's seconds | Goal | Result": goal_rows(trials),
        "Task | Long goal | Seed | Seconds | Steps | Fresh return | Result": long_rows(trials),
    }
    parts = []
    for header, rows in tables.items():
        if lines := [f"| {' | '.join(row)} |" for row in rows]:
            rule = "|---" * (header.count("|") + 1) + "|"
            parts.append("\n".join([f"| {header} |", rule, *lines]))
    processors = sorted({trial.machine.get("cpu", "unknown") for trial in trials})
    cores = dict.fromkeys(f"{t.settings.get('cores')} for {SYSTEMS[t.system]}" for t in trials)
    note = f"Processor: {'; '.join(processors)}. Cores: {'; '.join(cores)}."
    if earlier := len(every_trial) - len(trials):
        note += f" Trials with earlier settings, left out: {earlier}."
    return "\n\n".join([*parts, note]) + "\n"
