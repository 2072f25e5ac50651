"""Gives each run of a report its final scores: those that it has stored, or else new ones."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path

from footfall.core.errors import InputError
from footfall.core.imports import without_collections
from footfall.core.machine import cores
from footfall.core.timer import Timer
from footfall.core.wire import to_plain
from footfall.services.report.final_scores import (
    FinalScores,
    Scorer,
    Seeds,
    final_env,
    store,
    stored,
)
from footfall.services.report.forks import can_fork, in_forks
from footfall.services.report.runs import Run
from footfall.services.run_directory import RunRecord
from footfall.services.settings.sources import Sources

log = logging.getLogger(__name__)

MOST_PROCESSES = 16
RUNS_FOR_A_PROCESS = 4  # each process builds simulators of its own

_Outcome = tuple[int, FinalScores | None, str]  # a run's index, its scores, and any gap


def add_final_scores(runs: Sequence[Run], seeds: Seeds, sources: Sources) -> None:
    """A run that cannot have them gets the reason among its gaps."""
    missing = []
    for run in runs:
        if run.directory and run.record and run.status:
            run.final = stored(run.directory, run.record, run.status, seeds)
            missing += [] if run.final else [run]
    if not missing:
        return
    log.info("final models to score: %d (--episodes 0 leaves that out)", len(missing))
    waiting, timer = dict(enumerate(missing)), Timer(5)
    timer.restart()
    for index, final, gap in _outcomes(missing, seeds, sources):
        run = waiting.pop(index)
        run.final = final
        run.gaps += filter(None, [gap])
        if waiting and timer.due():
            log.info("%d of %d are scored", len(missing) - len(waiting), len(missing))
    for run in waiting.values():
        run.gaps.append("No final score: a simulator took down the process that was to score it")


def _outcomes(runs: Sequence[Run], seeds: Seeds, sources: Sources) -> Iterator[_Outcome]:
    def work(share: Sequence[int]) -> Iterator[_Outcome]:
        with closing(Scorer(seeds)) as scorer:
            for index in share:
                yield index, *_score(runs[index], scorer, sources)

    count = min(cores(), MOST_PROCESSES, len(runs) // RUNS_FOR_A_PROCESS)
    if count < 2 or not can_fork():
        return work(range(len(runs)))
    with without_collections():  # once, for all of them
        import torch

    def alone(share: Sequence[int]) -> Iterator[_Outcome]:
        torch.set_num_threads(1)  # this process's threads are not copied
        return work(share)

    return in_forks(alone, range(len(runs)), count)


def _score(run: Run, scorer: Scorer, sources: Sources) -> tuple[FinalScores | None, str]:
    assert run.directory
    assert run.record
    assert run.status
    try:
        _require_consent(run.record, sources)
        final = scorer.score(run.directory, run.record, run.status)
    except Exception as error:  # a user's simulator may raise anything
        return None, f"No final score: {run.explain(error)}"
    try:
        store(run.directory, final)
    except OSError as error:
        return final, f"Its final scores cannot be kept for the next report: {error.strerror}"
    return final, ""


def _require_consent(record: RunRecord, sources: Sources) -> None:
    """The run's own env is played, so the user must have named that very code."""
    from footfall.services.model_jobs import require_consent

    env, named = final_env(record), {}
    if given := sources.plain().get("env"):
        try:
            wanted = sources.config({"env": to_plain(env)}).env
            named = {k: v for k, v in given.items() if getattr(wanted, k) == getattr(env, k)}
        except InputError:  # the settings are meant for a run of another env
            pass
    require_consent(Path("its env"), env, named)
