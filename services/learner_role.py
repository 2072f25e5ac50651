"""The learner with all that faces its user: control, status, metrics and progress."""

from __future__ import annotations

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from footfall.core.config import MAX_ACTORS, Config, Goal
from footfall.core.deployment import ServiceConfig
from footfall.core.errors import InputError, RunError
from footfall.core.hub import Hub
from footfall.core.imports import without_collections
from footfall.core.machine import this_process
from footfall.core.reports import (
    ActorsReport,
    LearnerReport,
    Status,
    StopReason,
    Task,
)
from footfall.core.scores import Start, ZooEntry
from footfall.core.wire import Topic, fingerprint
from footfall.evaluator.zoo import Zoo
from footfall.learner import defaults
from footfall.learner.checkpoints import Checkpoints
from footfall.learner.memory import footprint
from footfall.learner.requests import Requests
from footfall.services import request_files
from footfall.services.config_watch import ActorCountWatch
from footfall.services.lifetime import in_background
from footfall.services.metrics import Report, scalars, serve_metrics
from footfall.services.progress_files import ProgressFiles, read_status, resuming, stopped
from footfall.services.rpc.interfaces import ZooShelf
from footfall.services.rpc.server import serve_rpc
from footfall.services.run_directory import RunDirectory
from footfall.services.wandb_log import logging_to_wandb

if TYPE_CHECKING:
    from footfall.learner.loop import Learner
    from footfall.learner.training import Training

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Result:
    steps: int
    updates: int
    seconds: float  # of training, in the whole run
    stopped_by: StopReason
    best: ZooEntry | None
    run_dir: Path
    unpassed: Start | None = None  # the stage at which a backward curriculum stands
    finished: bool = False  # else it was stopped early, and the same command would go on

    @property
    def best_model(self) -> Path | None:
        """The best model's file in the run's zoo."""
        return Zoo(self.run_dir).file(self.best.id) if self.best else None


def has_finished(config: Config, reason: StopReason | None) -> bool:
    """`stop.minutes` counts one command, so it finishes only a run that has no other end."""
    if reason != "minutes":
        return reason not in (None, "stop")
    stop, last = config.stop, config.stages[-1]
    ends = stop.steps, stop.env_reward, config.backward, last.steps
    return last.until == Goal() and all(end is None for end in ends)


class LearnerRole:
    def __init__(self, config: Config, directory: RunDirectory, requests: Requests) -> None:
        self.learner: Learner | None = None
        self._config = config
        self._directory = directory
        self._requests = requests
        self._activity = "starting"
        self._stopped_by: StopReason | None = None
        self._address = self._metrics_url = ""
        self._watches: list[ActorCountWatch] = []
        self._followers = ExitStack()
        self._files = ProgressFiles(directory.path)
        self._fitting: Callable[[int | None], int] | None = None  # until the user gives a count
        self._history: deque[tuple[float, int, int]] = deque(maxlen=10)

    @contextmanager
    def facing_users(
        self,
        zoo: ZooShelf,
        show: Callable[[Status], None],
        *,
        all_metrics: bool,
        service: ServiceConfig | None = None,
    ) -> Iterator[None]:
        service = service or self._config.service
        with (
            serve_rpc(service, self, zoo) as self._address,
            serve_metrics(service, lambda: self._reports()[: None if all_metrics else 1]) as url,
        ):
            self._metrics_url = url
            with in_background(lambda stop: self._keep_reporting(show, stop)), self._followers:
                yield

    def train(
        self,
        hub: Hub,
        file: Path | None,
        known: Task | None = None,
        new_learner: Callable[[Training, Hub, Requests, str, str], Learner] | None = None,
    ) -> Result:
        """Train and score. The actors describe the task, unless all but its speed is `known`."""
        with without_collections():  # torch loads while an actor starts
            from footfall.learner.device import choose_device
            from footfall.learner.loop import Learner
            from footfall.learner.training import Training

        path = self._directory.path
        if (task := self._wait_for_task(hub)) is None:
            return Result(0, 0, 0.0, "stop", None, path)
        actors_task = fingerprint(task)
        if known:
            task = replace(known, step_seconds=task.step_seconds)
        else:
            self._directory.check_task(task)
        config = defaults.fit(self._config, task)
        needed = footprint(config, task.spaces)
        device = choose_device(config.learner, needed).type  # a refusal must change nothing
        if not self._requests.actors:
            fitting = partial(defaults.actor_count, config, task, device)
            self._requests.actors = fitting(self._requests.room)
            self._fitting = fitting if self._requests.room else None
        self._activity = "loading"
        try:
            record = self._directory.store(config, task)
            self._watches = [ActorCountWatch(f) for f in (file, self._directory.config_file) if f]
            training = Training(config, record.id, record.task.spaces, path, task.course)
            new_learner = new_learner or Learner
            learner = new_learner(training, hub, self._requests, self._address, actors_task)
            learner.on_reports.append(lambda: self._files.note(learner.evaluator_report))
            self.learner = learner
            wandb = logging_to_wandb(record, path, lambda: scalars(self._reports()))
            self._followers.enter_context(wandb)
            reason = learner.train()
        except OSError as error:
            raise RunError(
                f"cannot write in {path}: {error.strerror}. What was stored before is whole"
            ) from error
        learner.wait_for_scores()
        self._stopped_by = reason
        best = learner.evaluator_report.best if learner.evaluator_report else None
        counts = training.steps, training.updates, training.seconds
        return Result(*counts, reason, best, path, learner.unpassed, has_finished(config, reason))

    # RunControl

    def status(self) -> Status:
        learner = self.learner
        own = learner.report() if learner else LearnerReport(activity=self._activity)
        actors = (learner and learner.actors_report) or ActorsReport()
        evaluator = learner.evaluator_report if learner else None
        now = time.monotonic()
        then, steps, updates = self._history[0] if self._history else (0, own.steps, own.updates)
        return Status(
            running=self._stopped_by is None,
            activity=own.activity,
            steps=own.steps,
            updates=own.updates,
            seconds=own.seconds,
            stage=own.stage,
            start=own.start,
            replay_size=own.replay_size,
            steps_per_second=(own.steps - steps) / max(now - then, 0.5),
            updates_per_second=(own.updates - updates) / max(now - then, 0.5),
            seconds_left=own.seconds_left,
            actors=actors.actors,
            unplaced_actors=actors.unplaced,
            faults=actors.faults + (evaluator.faults if evaluator else 0),
            restarts=actors.restarts + (evaluator.restarts if evaluator else 0),
            learner=this_process(),
            evaluator=evaluator.process if evaluator else None,
            latest=evaluator.latest if evaluator else None,
            best=evaluator.best if evaluator else None,
            address=self._address,
            metrics_url=self._metrics_url,
            time=time.time(),
            stopped_by=self._stopped_by,
            finished=has_finished(self._config, self._stopped_by),
        )

    def scale(self, actors: int) -> None:
        if not 1 <= actors <= MAX_ACTORS:
            raise InputError(f"the actor count must be from 1 to {MAX_ACTORS}, not {actors}")
        if not self.status().running:
            raise InputError("the run has finished")
        if self._config.one_process:
            raise InputError("the run has one process: stop it, and resume with --no-one-process")
        log.info("scaling to %d actors", actors)
        self._fitting = None
        self._requests.actors = actors

    def stop(self) -> None:
        self._requests.stop = True

    def checkpoint(self, id: str) -> bytes:
        checkpoints = Checkpoints(self._directory.path)
        if id not in checkpoints.ids():
            raise InputError(f"there is no checkpoint {id}")
        return checkpoints.model(id).encode()

    def _wait_for_task(self, hub: Hub) -> Task | None:
        while not (self._requests.stop or self._requests.signals):
            report = Topic(hub, ActorsReport).read() or ActorsReport()
            if report.failure:
                raise RunError(report.failure)
            if report.task and report.task.envs == self._config.stage_envs:
                return report.task
            if report.task:
                self._activity = "waiting for actors with the same env settings as this learner"
            elif report.unplaced:
                self._activity = "waiting for an actor: the Ray cluster has no CPU free"
            else:
                self._activity = "waiting for the first actor"
            time.sleep(0.05)
        return None

    def _reports(self) -> list[Report]:
        if (learner := self.learner) is None:
            return [LearnerReport(activity=self._activity)]
        reports = (learner.report(), learner.actors_report, learner.evaluator_report)
        return [report for report in reports if report]

    def _keep_reporting(self, show: Callable[[Status], None], stop: threading.Event) -> None:
        before = None
        with suppress(InputError):
            before = read_status(self._directory.path)
        with closing(self._files) as files:
            while True:
                ending, has_loaded = stop.is_set(), self.learner is not None
                status = self.status()
                if ending:
                    status = stopped(status, "stopped" if status.running else status.activity)
                if has_loaded or not self._directory.record():
                    files.write(status, scalars(self._reports()))
                elif before:  # a start that comes to nothing leaves the run as it was
                    files.write(before if ending else resuming(before, status))
                if ending:
                    return
                show(status)
                if has_loaded:
                    self._history.append((time.monotonic(), status.steps, status.updates))
                request_files.answer(self._directory.path, self)
                if status.running:
                    self._follow_nodes()
                    with suppress(InputError):  # it has just finished, or has one process
                        self._heed_edits()
                stop.wait(0.5)

    def _heed_edits(self) -> None:
        for watch in self._watches:
            if count := watch.changed():
                self.scale(count)

    def _follow_nodes(self) -> None:
        if (fit := self._fitting) and (count := fit(self._requests.room)) != self._requests.actors:
            log.info("scaling to %d actors, for the nodes that there are", count)
            self._requests.actors = count
