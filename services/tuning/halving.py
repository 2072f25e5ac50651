"""Early stopping: successive halving over settings, each judged on all of its seeds at once.

Tune's own schedulers judge trial by trial. They would stop a good setting's unlucky seeds, which
biases its mean, and what they stop depends on the order in which trials happen to run.
"""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from math import ceil
from statistics import fmean

from footfall.core.errors import InputError
from footfall.services.progress_files import mark_unfinished
from footfall.services.tuning.plan import Trial
from footfall.services.tuning.search import EarlyStopping
from footfall.services.tuning.trial_record import Mark, TrialRecord

log = logging.getLogger(__name__)


def rounds(
    trials: Sequence[Trial], rule: EarlyStopping | None
) -> Iterator[tuple[list[Trial], int | None]]:
    """The trials that are due, and the rung at which they pause. The caller trains them between."""
    for rung in (*sorted(set(rule.at if rule else ())), None):
        if due := [trial for trial in trials if needs_training(trial.record(), rung)]:
            yield due, rung
        if rule and rung:
            trials = _survivors(trials, rung, rule)


def _survivors(trials: Sequence[Trial], rung: int, rule: EarlyStopping) -> list[Trial]:
    """Those that have not reached the rung, as by a failure, wait for the next command."""
    records = [(trial, trial.record()) for trial in trials]
    if out := losers(((trial.setting, record) for trial, record in records), rung, rule):
        log.info("stopped at %s steps: %s", f"{rung:,}", " ".join(sorted(out)))
    survivors = []
    for trial, record in records:
        if needs_training(record, rung):
            continue
        if trial.setting not in out:
            survivors.append(trial)
        elif record.state not in ("finished", "stopped"):
            replace(record, state="stopped", error=None).write(trial.path)
            mark_unfinished(trial.path, "stopped early by its sweep")
    return survivors


def needs_training(record: TrialRecord, rung: int | None) -> bool:
    """Without a rung, to its end. One that was sent past a rung cannot be scored there."""
    if record.state == "finished":
        return False
    if rung is None:
        return True
    return rung not in record.rungs and record.limit is not None and record.limit <= rung


def losers(records: Iterable[tuple[str, TrialRecord]], rung: int, rule: EarlyStopping) -> set[str]:
    """The settings that stop. Those that tie with one that goes on, or have no score, do not."""
    marks = defaultdict(list)
    for setting, record in records:
        if mark := _mark_at(record, rung):
            marks[setting].append(mark)
    sign, standings = -1 if rule.by == "fall_rate" else 1, {}
    for setting, seeds in marks.items():
        if scores := [score for mark in seeds if (score := mark.scores[rule.by]) is not None]:
            standings[setting] = fmean(mark.stage for mark in seeds), sign * fmean(scores)
    if not standings:
        if marks:
            raise InputError(f"sweep.early_stopping.by is {rule.by}, which this env does not have")
        return set()
    kept = max(1, ceil(round(rule.keep * len(standings), 9)))
    bar = sorted(standings.values())[-kept]
    return {setting for setting, standing in standings.items() if standing < bar}


def _mark_at(record: TrialRecord, rung: int) -> Mark | None:
    if record.state == "finished" and record.last and record.last.steps <= rung:
        return record.last
    return record.rungs.get(rung)
