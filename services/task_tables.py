"""Scores task by task, for a terminal."""

from collections.abc import Sequence

from footfall.core.scores import Scores
from footfall.services.tables import estimates, return_style, text_table

MOST_MODELS = 10  # side by side


def tasks_of_one(scores: Scores) -> str:
    """Empty for an env of one task."""
    if not (tasks := scores.tasks):
        return ""
    columns = {
        "task": [_name(task.name, task.held_out) for task in tasks],
        "episodes": [f"{task.episodes:,}" for task in tasks],
    }
    rates, returns = [task.success_rate for task in tasks], [task.env_reward for task in tasks]
    if set(rates) != {None}:
        intervals = [task.success_rate_interval or (None, None) for task in tasks]
        columns["success"] = estimates(rates, intervals, ".0%")
    columns["return"] = _cells(returns, return_style(returns))
    if any(task.faults for task in tasks):
        columns["faults"] = [str(task.faults) for task in tasks]
    return text_table(columns, left={"task"})


def tasks_of_several(key: str, headings: Sequence[str], models: Sequence[Scores]) -> str:
    """Each task's success, or else its return, with a column for each of the first models.

    `key` says what the headings are.
    """
    shown = [{(t.held_out, t.name): t for t in each.tasks} for each in models[:MOST_MODELS]]
    if not (rows := sorted({row for tasks in shown for row in tasks})):
        return ""
    has_success = any(task.success_rate is not None for tasks in shown for task in tasks.values())
    score = "success_rate" if has_success else "env_reward"
    values = [[getattr(tasks.get(row), score, None) for row in rows] for tasks in shown]
    style = ".0%" if has_success else return_style(value for each in values for value in each)
    columns = {"task": [_name(name, held_out) for held_out, name in rows]}
    for heading, column in zip(headings, values, strict=False):
        while heading in columns:  # equals share a rank
            heading = f" {heading}"
        columns[heading] = _cells(column, style)
    title = f"{'Success' if has_success else 'Return'} on each task, by the model's {key}"
    rest = f" (the first {MOST_MODELS}; --csv and --json have all)" * (len(models) > MOST_MODELS)
    return f"{title}{rest}:\n{text_table(columns, left={'task'})}"


def _name(name: str, held_out: bool) -> str:
    return f"{name} (held out)" if held_out else name


def _cells(values: Sequence[float | None], style: str) -> list[str]:
    return ["-" if value is None else format(value, style) for value in values]
