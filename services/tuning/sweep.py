"""Checks a sweep's trials, and trains those that are not done, from one comparison to the next."""

import logging
import os
import pickle
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import psutil

from footfall.core import machine
from footfall.core.errors import InputError
from footfall.core.reports import first_changed
from footfall.services import roles
from footfall.services.claim import CLAIM_FILE, claimed
from footfall.services.display import display
from footfall.services.launch import check
from footfall.services.lifetime import on_signals
from footfall.services.ray_start import head_start, ray_session
from footfall.services.run_directory import RunDirectory, holding
from footfall.services.settings.sources import Sources
from footfall.services.tuning.halving import needs_training, rounds
from footfall.services.tuning.job import SAVING_SECONDS, Job
from footfall.services.tuning.needs import Needs
from footfall.services.tuning.plan import Plan, Trial, naming, plan_of
from footfall.services.tuning.summary import SweepResult, TrialResult

log = logging.getLogger(__name__)

LOCK_FILE = "sweep.lock"


def sweep(
    config: str | os.PathLike[str] | None = None,
    *,
    set: Mapping[str, Any] | None = None,
    dry_run: bool = False,
    progress: bool = True,
    **settings: Any,
) -> SweepResult:
    """Run or resume a sweep as `footfall sweep` does. A trial's failure is in the result.

    The keywords are those of `footfall.train`, and `sweep`, which is that section as a dict.
    """
    given = {key: value for key, value in settings.items() if value is not None}
    name = None if config is None else os.fspath(config)
    return run_sweep(Sources(name, (given, set or {})), dry_run=dry_run, progress=progress)


def run_sweep(sources: Sources, *, dry_run: bool = False, progress: bool = True) -> SweepResult:
    plan = plan_of(sources)
    with display(enabled=progress):
        work = _Sweep(plan)
        if plan.others:
            log.warning(
                "%s also holds %d runs that are not of this sweep, such as %s",
                *(plan.folder, len(plan.others), plan.others[0].name),
            )
        if not dry_run:
            lock = holding(plan.folder / LOCK_FILE, "sweeps")
            with lock, claimed(plan.folder), on_signals(work.stop.set):
                work.run()
    return SweepResult.of(plan, work.errors)


class _Sweep:
    def __init__(self, plan: Plan) -> None:
        self.stop = threading.Event()
        self.errors: dict[Path, str] = {}  # those that are in no trial's record
        self._plan = plan
        self._needs = _checked(plan)
        self._room = _room(list(self._needs.values())) if not plan.ray.address else None
        self._on_ray = False

    def run(self) -> None:
        plan = self._plan
        log.info("%d trials, in %s", len(plan.trials), plan.folder)
        _wait_until_free(plan.trials)
        with ExitStack() as stack:
            for due, rung in rounds(plan.trials, plan.search.early_stopping):
                self._join_ray(stack)
                if not self.stop.is_set():
                    self._train(due, rung)
                if self.stop.is_set():
                    _wait_until_free(due)
                    return

    def _join_ray(self, stack: ExitStack) -> None:
        if not self._on_ray:
            config, room = self._plan.ray, self._room
            size = {"num_gpus": int(room.gpus), "memory": int(room.memory)} if room else {}
            node = stack.enter_context(head_start(config, **size))
            import footfall.services.tuning.tuner  # noqa: F401  (while the node starts)

            with suppress(SystemExit):  # it was stopped while it waited for a cluster's head
                stack.enter_context(ray_session(config, self.stop, node))
        self._on_ray = True

    def _train(self, trials: Sequence[Trial], rung: int | None) -> None:
        from footfall.services.tuning.tuner import run_jobs

        log.info("%d to train%s", len(trials), f", up to {rung:,} steps" if rung else "")
        jobs, needs, ended = [], [], set()
        for trial in trials:
            setup = pickle.dumps(roles.worker_setup(trial.config, 0))
            jobs.append(Job(trial, rung, Path.cwd(), setup))
            own = self._needs[trial.setting]
            needs.append(own.within(self._room) if self._room else own)

        def note(job: Job, error: str | None) -> None:
            ended.add(path := job.trial.path)
            result = TrialResult.of(job.trial, error)
            if error:
                self.errors[path] = error
            words = result.cause or result.state
            if not result.error and result.steps and not needs_training(job.trial.record(), rung):
                words = f"env reward {result.env_reward:.4g} at {result.steps:,} steps"
            failed = " failed" if result.error else ""
            log.info("[%d/%d] %s%s: %s", len(ended), len(jobs), path.name, failed, words)

        run_jobs(jobs, needs, self._plan.search.parallel, self.stop, note)


def _checked(plan: Plan) -> dict[str, Needs]:
    """Refuses what `footfall train` would. Seeds differ in nothing that builds an env."""
    tasks, needs, edited = {}, {}, None
    gpus = plan.search.gpus_per_trial
    for trial in plan.trials:
        with naming(trial.setting):
            if trial.setting not in tasks:
                task = tasks[trial.setting] = check(trial.config, RunDirectory(plan.folder))
                needs[trial.setting] = Needs.of(trial.config, task.spaces, gpus)
            RunDirectory.of(Sources(None, (trial.plain, {"run_dir": trial.path})))
        run = RunDirectory(trial.path).record()
        if run and (name := first_changed(run.task.sources, tasks[trial.setting].sources)):
            if trial.record().state not in ("finished", "stopped"):
                raise InputError(
                    f"{name} has changed since {trial.path} began: put it back, or delete that "
                    "directory to train it anew"
                )
            edited = name
    if edited:
        log.warning("%s has changed since some of these trials were trained", edited)
    return needs


def _room(needs: Sequence[Needs]) -> Needs:
    """What this machine has for trials."""
    gpus = 0
    if any(each.gpus for each in needs):
        import torch

        if not (gpus := torch.cuda.device_count()):
            raise InputError("learner.device is cuda, but torch finds no CUDA device")
    memory = min(machine.memory_bytes(), psutil.virtual_memory().available)
    return Needs(machine.cores(), gpus, int(0.9 * memory))


def _wait_until_free(trials: Sequence[Trial]) -> None:
    """The trials of a sweep that is stopping, or was killed a moment ago, may still be saving."""
    deadline = time.monotonic() + SAVING_SECONDS
    for trial in trials:
        while (trial.path / CLAIM_FILE).exists() and time.monotonic() < deadline:
            with suppress(InputError), RunDirectory(trial.path).locked():
                break
            time.sleep(0.1)
