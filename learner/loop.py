"""The learner's role: take transitions in, update, publish, checkpoint, and end the run."""

import logging
import shutil
import time
from collections.abc import Callable
from math import ceil

from footfall.core import machine
from footfall.core.errors import RunError
from footfall.core.hub import NOTICE_SECONDS, Hub
from footfall.core.model_file import Model
from footfall.core.records import Backward, Broadcast, Phase
from footfall.core.reports import ActorsReport, EvaluatorReport, LearnerReport, StopReason
from footfall.core.scores import Start
from footfall.core.timer import Timer
from footfall.core.wire import fingerprint, scoring_fingerprint
from footfall.learner.algorithms.cpu import tuned_for_updates
from footfall.learner.courier import Courier
from footfall.learner.limiter import SLACK_UPDATES
from footfall.learner.milestones import Milestones
from footfall.learner.requests import Requests
from footfall.learner.training import Training

log = logging.getLogger(__name__)

ROUND_SECONDS = 0.1  # of updates, between two trips to the hub
ROUND_UPDATES = SLACK_UPDATES // 4  # at most, for an allowance takes two rounds to return as steps
WEIGHTS_SECONDS = 0.2  # at least, between new weights: every actor fetches them
DRAIN_SECONDS = 5.0
HURRIED_SECONDS = 8.0  # for the last evaluation, after a signal
CUT_SECONDS = 10.0  # for the evaluator to enter what it has, once its time is up


class Learner:
    def __init__(
        self, training: Training, hub: Hub, requests: Requests, address: str, task: str = ""
    ) -> None:
        """`task` is the fingerprint of the actors' task."""
        self._task = task
        self._scoring = scoring_fingerprint(training.config.evaluation)
        self.training = training
        self.actors_report: ActorsReport | None = None
        self.evaluator_report: EvaluatorReport | None = None
        self.on_reports: list[Callable[[], None]] = []  # called whenever they have been read
        self._courier = Courier(hub, recalled=lambda: self._must_end_now)
        self._requests = requests
        self._address = address
        self._phase: Phase = "training"
        self._finished = False
        self._began = time.monotonic()
        self._at_start = (training.steps, training.seconds)
        self._last_chunk = self._began
        self._updating_seconds = self._waiting_seconds = 0.0
        self._losses: dict[str, float] = {}
        self._episodes_seen: int | None = None  # actors may have outlived an earlier learner
        self._policy_version = -1
        self._broadcast_timer = Timer(ROUND_SECONDS / 2)
        self._weights_timer, self._repeat_timer = Timer(0), Timer(NOTICE_SECONDS / 3)
        self._sync_timer = Timer(0.5)
        self._checkpoint_timer = Timer(training.config.learner.checkpoint_seconds or 0)
        self._checkpoint_timer.restart()

    def train(self) -> StopReason:
        """Train until there is a reason to stop, and save."""
        if self.training.config.curriculum or self.training.config.backward:
            self._announce_stage()
        try:
            with tuned_for_updates(min(self.training.config.learner.threads, machine.cores())):
                reason = self._learn()
            self.training.save()  # at once, for a signal may be ending Ray and this process too
            self._drain()
            self.training.save(must_be_scored=True)
        finally:  # the hub and the run's lock may go next, so no thread may still be using them
            self._courier.collect()
            self.training.finish_saving()
        return reason

    def _learn(self) -> StopReason:
        training = self.training
        while (reason := self._reason_to_stop()) is None:
            self._exchange(wait=not training.updates_owed)
            if training.updates_owed:
                started = time.monotonic()
                self._update()
                self._losses = training.losses()
                self._updating_seconds += time.monotonic() - started
            training.seconds = self._at_start[1] + time.monotonic() - self._began
            training.finish_saving(wait=False)
            if self._milestones.stage_is_over and not training.curriculum.in_last_stage:
                self._advance()
            elif self._milestones.is_spent:
                training.save()
            else:
                self._save_if_due()
            if failure := self._failure():
                training.save()
                raise RunError(failure)
        if reason == "steps" and self._milestones.is_stuck:
            curriculum = training.curriculum
            log.warning(
                "%s was not passed in its %s steps: resume with a larger backward.stage_steps",
                curriculum.stage_in_words,
                f"{curriculum.stages[curriculum.stage].steps:,}",
            )
        return reason

    def _update(self) -> None:
        self.training.update(ROUND_SECONDS, ROUND_UPDATES)

    def _save_if_due(self) -> None:
        if self.training.may_start_saving and self._checkpoint_timer.due():
            self.training.start_saving()

    def _advance(self) -> None:
        if not self.training.config.backward:  # there the model that passed closes the stage
            self.training.save(must_be_scored=True)
        self.training.advance(self._milestones.passing)
        self._announce_stage()

    def wait_for_scores(self) -> None:
        """Give the evaluator a bounded time for the checkpoints that it may not skip."""
        began = time.monotonic()

        def scored() -> bool:
            return not self.training.unscored or bool(self._failure())

        def hurried() -> bool:
            return self._requests.signals > 0 and time.monotonic() - began > HURRIED_SECONDS

        seconds = (self.training.config.evaluation.final_seconds or 0) * len(self.training.unscored)
        self._wait_in("scoring", seconds, lambda: scored() or hurried())
        abandoned = self._must_end_now or (hurried() and self.evaluator_report is None)
        if not scored() and not abandoned:
            log.warning("the last checkpoint enters the zoo with the episodes that have ended")
        self._wait_in("finished", 0 if abandoned else CUT_SECONDS, scored)
        if self.evaluator_report and self.evaluator_report.failure:
            raise RunError(self.evaluator_report.failure)
        if self._requests.error:
            raise RunError(self._failure())
        self._finished = True

    @property
    def unpassed(self) -> Start | None:
        """The stage that a backward curriculum is in, unless a model has passed it."""
        return None if self._milestones.passing else self.training.curriculum.start

    def linger(self) -> None:
        """Keep telling the other roles that the run is over, until a signal."""
        self._wait_in("finished", float("inf"), lambda: self._requests.signals > 0)

    def report(self) -> LearnerReport:
        training, latest = self.training, self._milestones.latest
        disk = shutil.disk_usage(training.checkpoints.folder)
        newest_seconds = training.newest.seconds if training.newest else 0.0
        return LearnerReport(
            steps=training.steps,
            updates=training.updates,
            seconds=training.seconds,
            stage=training.curriculum.stage,
            start=training.curriculum.start,
            replay_size=len(training.feed),
            replay_capacity=training.feed.capacity,
            updates_per_step=training.feed.ratio,
            policy_lag=training.policy_lag,
            losses=tuple(self._losses.items()),
            updating_seconds=self._updating_seconds,
            waiting_seconds=self._waiting_seconds,
            duplicate_chunks=training.intake.duplicates,
            malformed_chunks=training.intake.malformed,
            backlog_seconds=max(0.0, newest_seconds - (latest.seconds if latest else 0.0)),
            disk_free_bytes=disk.free,
            disk_total_bytes=disk.total,
            seconds_left=self._seconds_left(),
            activity=self._activity(),
        )

    # What goes to the hub, and what comes back

    def _exchange(self, *, wait: bool) -> None:
        """If the courier is back, take in what it has brought and send it out again."""
        training, started = self.training, time.monotonic()
        is_back = self._courier.is_back(ROUND_SECONDS if wait else 0)
        if wait:
            self._waiting_seconds += time.monotonic() - started
        else:
            self._last_chunk = started
        if not is_back:
            return
        if messages := self._courier.collect():
            self._last_chunk = time.monotonic()
        training.take_in(messages)
        self._read_reports()
        if self._sync_timer.due() or self._phase != "training":
            training.intake.start_sync()
        patience = ROUND_SECONDS / 2 if training.updates_owed else ROUND_SECONDS  # back in time
        if self._broadcast_timer.due() or self._round_is_learned:
            self._courier.send(self._weights_if_due(), self._broadcast(), patience)
        else:
            self._courier.send(None, None, patience)

    def _reports(self) -> tuple[ActorsReport | None, EvaluatorReport | None]:
        return self._courier.actors_report, self._courier.evaluator_report

    def _read_reports(self) -> None:
        training = self.training
        self.actors_report, self.evaluator_report = self._reports()
        if actors := self.actors_report:
            if self._episodes_seen is not None:
                training.episodes += max(0, actors.episodes - self._episodes_seen)
            self._episodes_seen = actors.episodes
        if latest := self._milestones.latest:
            training.unscored = tuple(id for id in training.unscored if int(id) > int(latest.id))
            training.last_number = max(training.last_number, int(latest.id))
            if training.config.env.task_sampling == "learning":
                training.curriculum.note(latest)
        for listener in self.on_reports:
            listener()

    @property
    def _round_is_learned(self) -> bool:
        """Whether actors wait for new weights, which must come with their next allowance."""
        training = self.training
        changed = training.updates != self._policy_version
        return training.config.algorithm.on_policy and changed and not training.updates_owed

    def _weights_if_due(self) -> Model | None:
        if self.training.config.algorithm.on_policy:
            due = self._round_is_learned
        else:
            due = self.training.updates != self._policy_version and self._weights_timer.due()
        if not (due or self._repeat_timer.due()):
            return None
        started = time.thread_time()
        model, self._policy_version = self.training.model(), self.training.updates
        self._repeat_timer.restart()
        copying = time.thread_time() - started
        self._weights_timer.seconds = max(WEIGHTS_SECONDS, 200 * copying)  # 0.5% of the time
        return model

    def _broadcast(self) -> Broadcast:
        training, actors = self.training, self._requests.actors
        envs = training.config.actors.envs or 1
        room = training.room(actors * envs)
        working = len(self.actors_report.actors) if self.actors_report else actors
        newest, backward = training.newest, self._backward()
        is_awaited = backward and backward.spent  # even with no update made, its score decides
        worth_scoring = [newest.checkpoint] if newest and (newest.updates or is_awaited) else []
        received, stored = training.intake.watermarks()
        return Broadcast(
            run=training.run,
            phase=self._phase,
            stage=training.curriculum.stage,
            actors=actors,
            envs=envs,
            policy_version=self._policy_version,
            random_actions=training.acts_at_random,
            expert_noise=training.expert_noise,
            episodes=training.episodes,
            allowance=ceil(room / max(1, working)),
            received=received,
            stored=stored,
            checkpoints=tuple(dict.fromkeys([*training.unscored, *worth_scoring])),
            address=self._address,
            task=self._task,
            scoring=self._scoring,
            task_weights=training.curriculum.task_weights(),
            backward=backward,
        )

    def _backward(self) -> Backward | None:
        curriculum = self.training.curriculum
        if not (curriculum.backward and (start := curriculum.start)):
            return None
        is_spent = self._milestones.is_spent
        return Backward(start, curriculum.backward.revisit, curriculum.shortcuts(), is_spent)

    def _drain(self) -> None:
        """Take in what the actors still hold."""
        self._phase = "draining"
        deadline = time.monotonic() + DRAIN_SECONDS
        while time.monotonic() < deadline and not self._must_end_now:
            self._exchange(wait=True)
            if self._drained():
                return

    def _wait_in(self, phase: Phase, seconds: float, done: Callable[[], bool]) -> None:
        """Takes no chunk: it would be in no checkpoint, so its actor keeps it."""
        self._phase = phase
        deadline = time.monotonic() + seconds
        while not self._must_end_now:
            self._courier.visit(self._broadcast())
            self._read_reports()
            if done() or time.monotonic() >= deadline:
                return
            time.sleep(ROUND_SECONDS)

    # What the reports and the settings mean

    @property
    def _milestones(self) -> Milestones:
        return Milestones(self.training, self.evaluator_report)

    @property
    def _must_end_now(self) -> bool:
        return self._requests.signals > 1

    def _drained(self) -> bool:
        return self.actors_report is None or self.actors_report.drained

    def _failure(self) -> str | None:
        if self._requests.error:
            return repr(self._requests.error)
        reports = (self.actors_report, self.evaluator_report)
        return next((report.failure for report in reports if report and report.failure), None)

    def _reason_to_stop(self) -> StopReason | None:
        if self._requests.stop or self._requests.signals:
            return "stop"
        return self._milestones.reason_to_stop or ("minutes" if self._is_late else None)

    @property
    def _is_late(self) -> bool:
        minutes = self.training.config.stop.minutes
        return minutes is not None and time.monotonic() - self._began >= 60 * minutes

    def _announce_stage(self) -> None:
        curriculum = self.training.curriculum
        log.info("%s begins at step %d", curriculum.stage_in_words, curriculum.began)

    def _seconds_left(self) -> float | None:
        stop, elapsed = self.training.config.stop, time.monotonic() - self._began
        estimates = [60 * stop.minutes - elapsed] if stop.minutes else []
        if stop.steps and (taken := self.training.steps - self._at_start[0]):
            estimates.append((stop.steps - self.training.steps) * elapsed / taken)
        return max(0.0, min(estimates)) if estimates and self._phase == "training" else None

    def _activity(self) -> str:
        if self._finished:
            return "finished"
        if self._phase != "training":
            return "saving" if self._phase == "draining" else "scoring the last checkpoint"
        if self.training.config.backward and self._milestones.is_spent:
            return "waiting for the score of the stage's last checkpoint"
        if (silence := time.monotonic() - self._last_chunk) > 10:
            actors = self.actors_report or ActorsReport()
            if actors.task and fingerprint(actors.task) != self._task:
                return "waiting for actors with the same env settings and files as this learner"
            return f"waiting {silence:.0f} s for transitions, with {len(actors.actors)} actors up"
        return "warming up" if self.training.feed.warming_up else "training"
