"""The page's tables, as plain text."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, compress, groupby
from typing import Any

from footfall.core.config import Goal
from footfall.core.scores import Start, TaskScores, ZooEntry
from footfall.services.report.backward import Visit
from footfall.services.report.runs import Run
from footfall.services.starts import target_share

MOST_CHARACTERS = 1000  # of a setting
MOST_ROWS = 40  # of one run's stages or models; a curriculum can have hundreds

_SCORES = {
    "env_reward": "Return",
    "shaping_reward": "Shaping",
    "success_rate": "Success",
    "held_out_success_rate": "Held-out success",
    "fall_rate": "Falls",
    "length": "Length",
}
_UNITS = ((86400, "days"), (3600, "hours"), (60, "minutes"))


@dataclass(frozen=True)
class Cell:
    text: str
    aside: str = ""  # in small print
    is_number: bool = False
    run: Run | None = None  # whose colour it shows


Row = dict[str, Cell | None]


@dataclass(frozen=True)
class Table:
    headings: Sequence[str]
    rows: Sequence[Sequence[Cell]]

    @classmethod
    def of(cls, runs: Sequence[Run], rows_of: Callable[[Run], Sequence[Row]]) -> "Table":
        """Each run's rows in turn."""
        rows: list[Row] = []
        for run in runs:
            own = list(rows_of(run))
            if (earlier := len(own) - MOST_ROWS) > 0:
                own = [{next(iter(own[0])): Cell("…", f"{earlier:,} more")}, *own[earlier:]]
            name = Cell(run.name, run=run) if len(runs) > 1 else None
            rows += [{"Run": None if index else name} | row for index, row in enumerate(own)]
        return cls.of_rows(rows)

    @classmethod
    def of_rows(cls, rows: Sequence[Row]) -> "Table":
        """With only the columns that hold something."""
        names = [name for name in dict.fromkeys(chain(*rows)) if any(r.get(name) for r in rows)]
        return cls(names, [[row.get(name) or Cell("") for name in names] for row in rows])

    def is_numeric(self, column: int) -> bool:
        return any(row[column].is_number for row in self.rows)


def summary(run: Run) -> Row:
    """The best model's scores, and what the run has cost."""
    row = _start(run.best.start if run.best else None) | scores(run.best)
    if run.visits:  # the reset step takes its place
        row["Length"] = None
    if status := run.status:
        rate = f"{figure(status.steps / status.seconds)} a second" if status.seconds else ""
        row["Steps"] = Cell(f"{status.steps:,}", rate, is_number=True)
        row["Updates"] = count(status.updates)
        row["Training time"] = duration(status.seconds)
    return row


def comparison(runs: Sequence[Run]) -> Table:
    several = len({run.env for run in runs}) > 1

    def row(run: Run) -> list[Row]:
        name, env = Cell(run.name, state(run), run=run), Cell(run.env) if several else None
        return [{"Run": name, "Env": env} | summary(run) | {"Length": None}]

    return Table.of(runs, row)


def state(run: Run) -> str:
    words = [run.algorithm, run.status.activity if run.status else ""]
    words.append(run.best.coverage if run.best else "")
    if resumes := run.history.resumes:
        words.append("resumed once" if resumes == 1 else f"resumed {resumes} times")
    return " · ".join(filter(None, words))


def scores(entry: ZooEntry | None) -> Row:
    row: Row = dict.fromkeys(_SCORES.values())
    for name, heading in _SCORES.items():
        if entry is None or (value := getattr(entry, name)) is None:
            continue
        if name != "shaping_reward" or value != entry.env_reward:
            row[heading] = _estimate(entry, name)
    for name, mean in entry.info.items() if entry else ():
        ends = map(figure, (entry and entry.info_interval(name)) or ())
        row[f"info[{name}]"] = Cell(figure(mean), " to ".join(ends), is_number=True)
    return row


def _estimate(scores: ZooEntry | TaskScores | None, name: str) -> Cell | None:
    if (value := getattr(scores, name, None)) is None:
        return None
    words = style(name)
    interval = " to ".join(map(words, getattr(scores, f"{name}_interval", None) or ()))
    return Cell(words(value), interval, is_number=True)


def tasks(runs: Sequence[Run]) -> Table:
    """The best models' scores on each task: one run's in full, or one score for each of several."""
    best = {run: {(t.held_out, t.name): t for t in run.best.tasks} for run in runs if run.best}
    known = [task for own in best.values() for task in own.values()]
    score = "success_rate" if any(t.success_rate is not None for t in known) else "env_reward"
    rows = []
    for key in sorted({key for own in best.values() for key in own}):
        row: Row = {"Task": Cell(key[1], "held out" * key[0])}
        if len(runs) > 1:
            # With a space, so that a run that is named Task has a column of its own.
            row |= {f"{run.name} ": _estimate(own.get(key), score) for run, own in best.items()}
        else:
            task = best[runs[0]][key]
            row |= {_SCORES[name]: _estimate(task, name) for name in ("success_rate", "env_reward")}
            row["Episodes"] = count(task.episodes)
            row["Faults"] = count(task.faults) if task.faults else None
        rows.append(row)
    return Table.of_rows(rows)


def records(run: Run) -> list[Row]:
    """The models that hold a record."""
    holders = [entry for entry in run.entries or filter(None, [run.best]) if entry.records]
    if run.visits:  # the table of stages has the earlier ones' models
        holders = [entry for entry in holders if entry.stage == holders[-1].stage]
    return [
        {
            "Model": Cell(entry.id, "★ the best" if run.best and entry.id == run.best.id else ""),
            "Stage": count(entry.stage)
            if not entry.start and (run.stages or entry.stage)
            else None,
            "Reset step": count(entry.start.reset_step) if entry.start else None,
            "Records": Cell(", ".join(entry.records), entry.why),
            **scores(entry),
            "Episodes": count(entry.episodes),
            "Faults": count(entry.faults) if entry.faults else None,
            "Steps": count(entry.steps),
            "Time": duration(entry.seconds),
        }
        for entry in holders
    ]


def stages(run: Run) -> list[Row]:
    now = run.status.stage if run.status else len(run.stage_ends)
    rows = []
    for index, stage in enumerate(run.stages[: max(now + 1, MOST_ROWS)]):
        end = run.status if index == now else run.stage_ends.get(index)
        arguments = run.redactor.settings(stage.env.kwargs)
        changes = [f"{key}={in_words(value)}" for key, value in arguments.items()]
        endings = " or ".join(_endings(stage.until, stage.steps))
        rows.append(
            {
                "Stage": count(index),
                "Name": Cell(stage.name) if stage.name else None,
                "Env arguments": Cell(", ".join(changes)) if changes else None,
                "Ends at": Cell(endings) if endings else None,
                "State": Cell("over" if index < now else "reached" if index == now else "to come"),
                "Until step": count(end.steps) if end else None,
                "Until time": duration(end.seconds) if end else None,
            }
        )
    return rows


def backward_stages(run: Run) -> list[Row]:
    """Of many stages the dearest and the latest keep a row each, and those between share one."""
    visits = run.visits
    alone = set(range(len(visits)))
    if len(visits) > MOST_ROWS:
        dearest = sorted(alone, key=lambda index: visits[index].steps_spent, reverse=True)
        alone = {*dearest[: MOST_ROWS // 2 - 1], len(visits) - 1}
    groups = groupby(enumerate(visits), lambda pair: pair[0] if pair[0] in alone else None)
    return [_visited(run, [visit for _, visit in group]) for _, group in groups]


def _visited(run: Run, visits: Sequence[Visit]) -> Row:
    first, last = visits[0], visits[-1]
    one = last if len(visits) == 1 else None
    model = one.model if one else None
    state = "in training" if run.status and run.status.running else "not passed"
    if last.passed:
        state = "passed" if one else f"{len(visits):,} passed"
    solved = model.solved if model and model.solved != model.start else None
    # Without a zoo, a stage may only be missing from the progress file's sample.
    skipped = sum(visit.skipped for visit in visits) if run.entries else 0
    leapt = span(first.start.stage - skipped, first.start.stage - 1) if one else ""
    return {
        "Stage": Cell(span(first.start.stage, last.start.stage), is_number=True),
        "Reset step": Cell(span(first.start.reset_step, last.start.reset_step), is_number=True),
        "Target": Cell(figure(one.start.target), is_number=True) if one else None,
        "Return": _estimate(model, "env_reward"),
        "Of target": _share(target_share(model) if model else None),
        "Model": Cell(model.id, is_number=True) if model else None,
        "State": Cell(state, f"from step {solved.reset_step:,} too" if solved else ""),
        "Steps spent": count(sum(visit.steps_spent for visit in visits)),
        "Time spent": duration(last.seconds[1] - first.seconds[0]),
        "Skipped before it": Cell(
            f"{skipped:,}", leapt and f"stage{'s' * (skipped > 1)} {leapt}", is_number=True
        )
        if skipped
        else None,
    }


def _share(share: float | None) -> Cell | None:
    """Rounded down, so that a near miss does not read 100%."""
    return None if share is None else Cell(f"{share * 1000 // 1 / 1000:.1%}", is_number=True)


def span(first: int, last: int) -> str:
    return f"{first:,}" if first == last else f"{first:,} to {last:,}"


def _start(start: Start | None) -> Row:
    if start is None:
        return {"Reset step": None}
    aside = f"of {start.reference_steps:,}, target {figure(start.target)}"
    return {"Reset step": Cell(f"{start.reset_step:,}", aside, is_number=True)}


def _endings(goal: Goal, steps: int | None) -> Iterator[str]:
    if bounds := {name: value for name, value in vars(goal).items() if value is not None}:
        yield " and ".join(
            f"{name} {'≤' if name == 'fall_rate' else '≥'} {value:,g}"
            for name, value in bounds.items()
        )
    if steps:
        yield f"{steps:,} steps"


def settings(runs: Sequence[Run]) -> tuple[dict[str, list[str]], dict[str, str]]:
    """Those that differ, with each run's value, and those that the runs share, by dotted key."""
    flat = [dict(_flattened(run.settings)) for run in runs]
    differing, shared = {}, {}
    for key in dict.fromkeys(chain(*flat)):
        # A service tells only some sections, and what it does not tell is no difference.
        told = [key.partition(".")[0] in run.settings for run in runs]
        values = [each.get(key, "") for each in flat]
        if len(known := set(compress(values, told))) > 1:
            differing[key] = list(map(_shortened, values))
        else:
            shared[key] = _shortened(known.pop())
    return differing, shared


def _flattened(section: Mapping[Any, Any], prefix: str = "") -> Iterable[tuple[str, str]]:
    """By the keys that `--set` takes."""
    for key, value in section.items():
        if isinstance(value, list) and 0 < len(value) <= MOST_ROWS and isinstance(value[0], dict):
            value = dict(enumerate(value))
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", in_words(value)


def in_words(value: object) -> str:
    return value if isinstance(value, str) and value else json.dumps(value, ensure_ascii=False)


def _shortened(text: str) -> str:
    return text if len(text) <= MOST_CHARACTERS else text[:MOST_CHARACTERS] + "…"


def style(score: str) -> Callable[[float], str]:
    return "{:.0%}".format if score.endswith("_rate") else figure


def figure(value: float) -> str:
    """Three digits at least."""
    return (f"{value:,.0f}" if 100 <= abs(value) < 1e12 else f"{value:.3g}").replace("-", "−")


def count(value: int) -> Cell:
    return Cell(f"{value:,}", is_number=True)


def duration(seconds: float) -> Cell:
    size, unit = time_unit(seconds)
    return Cell(f"{figure(seconds / size)} {unit}", is_number=True)


def time_unit(seconds: float) -> tuple[int, str]:
    """The seconds in the unit that suits this span, and its name."""
    return next((unit for unit in _UNITS if seconds >= 3 * unit[0]), (1, "seconds"))
