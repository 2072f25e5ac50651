"""A comparison's numbers: tables for the page, and one CSV file."""

from collections.abc import Iterator, Sequence
from math import isnan
from typing import Any

from footfall.services.report.comparison import TITLES, Comparison, Final, Result, value_of
from footfall.services.report.runs import Run
from footfall.services.report.tables import Cell, Row, Table, count, duration, in_words, span, style
from footfall.services.tables import csv_bytes

_COLUMNS = (
    "kind",
    "env",
    "group",
    "score",
    "x",
    "value",
    "low",
    "high",
    "seeds",
    "runs",
    "ended_early",
    "run",
    "seed",
    "state",
)


def finals(comparison: Comparison) -> Table:
    """A row for each group."""
    rows = []
    for result in comparison.results:
        runs, scored = result.group.runs, result.scored
        steps = [run.final.model.steps for run in runs if run.final]
        seeds = f"{scored} of {result.seeds}" if scored < result.seeds else str(scored)
        asides = [f"{len(runs)} runs"] * (len(runs) > result.seeds)
        asides += [f"{len(result.short)} ended early"] * bool(result.short)
        row: Row = {
            "Group": Cell(result.group.label),
            "Seeds": Cell(seeds, ", ".join(asides), is_number=True),
        }
        row |= {_heading(name): _final(result.finals.get(name), name) for name in comparison.scores}
        row["Steps"] = Cell(span(min(steps), max(steps)), is_number=True) if steps else None
        rows.append(row)
    return Table.of_rows(rows)


def _heading(score: str) -> str:
    """A number from `info` keeps its brackets, as it may be named like another column."""
    return TITLES.get(score, score)


def _final(final: Final | None, score: str) -> Cell | None:
    if final is None:
        return None
    words = style(score)
    if final.interval:
        aside = " to ".join(map(words, final.interval))
    else:
        aside = f"of {' and '.join(map(words, final.values))}" if final.values[1:] else "one seed"
    return Cell(words(final.iqm), aside, is_number=True)


def each_run(comparison: Comparison) -> Table:
    rows = []
    for result in comparison.results:
        for run in (run for runs in result.group.by_seed.values() for run in runs):
            row: Row = {
                "Run": Cell(run.name, _state(run, result)),
                "Group": Cell(result.group.label),
                "Seed": Cell(str(run.settings["seed"]), is_number=True),
            }
            for name in comparison.scores:
                value = value_of(run.final.scores, name) if run.final else None
                row[_heading(name)] = (
                    None if value is None else Cell(style(name)(value), is_number=True)
                )
            row["Faults"] = count(faults) if (faults := _faults(run)) else None
            row["Steps"] = count(run.status.steps) if run.status else None
            row["Training time"] = duration(run.status.seconds) if run.status else None
            rows.append(row)
    return Table.of_rows(rows)


def _faults(run: Run) -> int:
    return run.final.scores.faults if run.final else 0


def _state(run: Run, result: Result) -> str:
    if run.trial and run.trial.error:
        return "failed"
    state = run.status.activity if run.status else "no status"
    return "ended early" if state == "finished" and run in result.short else state


def as_csv(comparisons: Sequence[Comparison], runs: Sequence[Run]) -> bytes:
    """One number a row: the groups' final scores, then each run's, then the curves."""
    results = [(each, result, _of_group(result)) for each in comparisons for result in each.results]
    rows = [
        shared | row
        for rows_of in (_final_rows, _run_rows, _curve_rows)
        for each, result, shared in results
        for row in rows_of(each, result)
    ]
    apart = [run for run in runs if not run.record]
    rows += [dict.fromkeys(_COLUMNS) | {"kind": "run", "run": run.name} for run in apart]
    return csv_bytes(rows)


def _of_group(result: Result) -> dict[str, Any]:
    group = result.group
    settings = {k: v if type(v) in (int, float) else in_words(v) for k, v in group.settings.items()}
    return dict.fromkeys(_COLUMNS) | {"env": group.env, "group": group.label} | settings


def _final_rows(comparison: Comparison, result: Result) -> Iterator[dict[str, Any]]:
    counts = {"runs": len(result.group.runs), "ended_early": len(result.short)}
    for score in _final_scores(comparison):
        final = result.finals.get(score)
        low, high = (final and final.interval) or (None, None)
        found = {"value": final and final.iqm, "low": low, "high": high}
        seeds = len(final.values) if final else 0
        yield {"kind": "final", "score": score, "seeds": seeds} | found | counts


def _run_rows(comparison: Comparison, result: Result) -> Iterator[dict[str, Any]]:
    for run in result.group.runs:
        about = {"run": run.name, "seed": run.settings["seed"], "state": _state(run, result)}
        for score in _final_scores(comparison):
            final = run.final
            value = value_of(final.scores, score) if final else None
            found = {"score": score, "x": final and final.model.steps, "value": value}
            yield {"kind": "run", "ended_early": int(run in result.short)} | found | about


def _final_scores(comparison: Comparison) -> list[str]:
    return [score for score in comparison.scores if score != "reset_step"] or ["env_reward"]


def _curve_rows(comparison: Comparison, result: Result) -> Iterator[dict[str, Any]]:
    for (score, over), band in result.bands.items():
        found = band.estimates
        columns = (band.x, found.iqm, found.low, found.high, found.seeds)
        for x, iqm, low, high, seeds in zip(*(each.tolist() for each in columns), strict=True):
            interval = {} if isnan(low) else {"low": low, "high": high}
            yield {"kind": over, "score": score, "x": x, "value": iqm, "seeds": seeds} | interval
