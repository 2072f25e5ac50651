"""The evaluator's role: scores the checkpoints that the learner names, and keeps the zoo."""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Protocol

from footfall.core.env_config import EnvConfig
from footfall.core.errors import InputError, RunError, explain
from footfall.core.evaluation_config import EvaluationConfig, ZooConfig
from footfall.core.hub import Hub
from footfall.core.machine import cores, this_process
from footfall.core.model_file import Model
from footfall.core.records import Broadcast
from footfall.core.reports import ActorsReport, EvaluatorReport, first_changed
from footfall.core.scores import Episode
from footfall.core.timer import Timer
from footfall.core.wire import Topic, fingerprint, scoring_fingerprint
from footfall.evaluator.scoring import score
from footfall.evaluator.zoo import Zoo, entry_of, latest_records

log = logging.getLogger(__name__)

HOPELESS_EVALUATIONS = 5  # in a row, with a fault in every episode


class Workers(Protocol):
    size: int
    restarts: int
    busy_seconds: float

    def run(
        self, model: bytes, env: EnvConfig, seeds: Sequence[int], cancel: Callable[[], bool]
    ) -> list[Episode]: ...

    def sources(self, env: EnvConfig) -> dict[str, str]: ...


class Evaluator:
    def __init__(
        self,
        config: EvaluationConfig,
        zoo_config: ZooConfig,
        envs: Sequence[EnvConfig],
        zoo: Zoo,
        hub: Hub,
        workers: Workers,
        fetch: Callable[[Broadcast, str], Model],
    ) -> None:
        self.report = EvaluatorReport(this_process())
        self._config = config
        self._zoo_config = zoo_config
        self._envs = envs
        self._zoo = zoo
        self._workers = workers
        self._fetch = fetch
        self._orders = Topic(hub, Broadcast)
        self._actors = Topic(hub, ActorsReport)
        self._reports = Topic(hub, EvaluatorReport)
        self._posted, self._repeat_timer = self.report, Timer(1)
        self._rest_until = 0.0
        self._hopeless = 0
        self._lost: set[str] = set()  # damaged checkpoints, which must not hold up later ones

    def run(self, stop: threading.Event) -> None:
        try:
            self._zoo.mend(self._zoo_config, self._config.episodes)
            self._read_zoo()
            while not stop.is_set():
                orders = self._check_in()
                if orders and (id := self._next_checkpoint(orders)):
                    self._evaluate(orders, id, stop)
                else:
                    stop.wait(0.2)
        except Exception as error:  # the learner must hear of it, or it would wait for scores
            self.report = replace(self.report, failure=f"the evaluator gave up: {explain(error)}")
            self._reports.post(self.report)

    def _check_in(self) -> Broadcast | None:
        orders = self._orders.read()
        if orders and self._run not in ("", orders.run):
            raise RunError(f"{self._zoo.folder} holds another run's models: move it away")
        if orders or self.report.latest is None:  # old scores must not reach another run's learner
            if self._repeat_timer.due() or self.report is not self._posted:
                self._reports.post(self.report)
            self._posted = self.report
        return orders

    def _next_checkpoint(self, orders: Broadcast) -> str | None:
        done = int(self.report.latest.id) if self.report.latest else -1
        waiting = [id for id in orders.checkpoints if int(id) > done and id not in self._lost]
        resting = orders.phase == "training" and time.monotonic() < self._rest_until
        return waiting[0] if waiting and not resting else None

    def _evaluate(self, orders: Broadcast, id: str, stop: threading.Event) -> None:
        try:
            model = self._fetch(orders, id)
        except (InputError, RunError) as error:  # the learner has moved on, or is away
            log.warning("cannot get checkpoint %s: %s", id, error)
            if isinstance(error, InputError) and id != orders.checkpoints[-1]:
                self._lost.add(id)
            stop.wait(1)
            return
        origin = model.header.origin
        if model.header.env not in self._envs[origin.stage : origin.stage + 1]:
            raise InputError("the evaluator's env settings are not the learner's")
        if orders.scoring not in ("", scoring_fingerprint(self._config)):
            raise InputError("its evaluation.seed, episodes or env is not the learner's")
        seeds = range(self._config.seed, self._config.seed + self._config.episodes)
        latest = orders

        def cancel() -> bool:
            nonlocal latest
            latest = self._check_in() or latest
            superseded = latest.phase == "scoring" and id not in latest.checkpoints
            return stop.is_set() or superseded or latest.phase == "finished"

        busy_before = self._workers.busy_seconds
        env = self._config.env.apply(self._envs[origin.stage])
        known = self._zoo.sources_behind(origin.stage, env, seeds)
        actors = self._actors.read()
        if actors and actors.task and fingerprint(actors.task) == orders.task:
            known = actors.task.sources | known
        episodes = self._workers.run(model.encode(), env, seeds, cancel)
        self._rest(self._workers.busy_seconds - busy_before)
        complete = len(episodes) == len(seeds)
        if not complete and (stop.is_set() or id not in latest.checkpoints):
            return
        sources = self._workers.sources(env)
        if name := first_changed(known, sources):
            raise InputError(f"{name} has changed, so scores would not compare: undo the change")
        scores = score(episodes)
        entry = entry_of(origin, scores, len(seeds))
        scored = model.with_header(env=env, scores=scores, sources=sources).encode()
        self._zoo.add(orders.run, entry, scored, self._zoo_config)
        self._read_zoo()
        self.report = replace(
            self.report,
            evaluations=self.report.evaluations + 1,
            faults=self.report.faults + scores.faults,
            restarts=self._workers.restarts,
            busy_seconds=self._workers.busy_seconds / self._workers.size,
        )
        self._hopeless = self._hopeless + 1 if scores.faults == len(seeds) else 0
        if self._hopeless >= HOPELESS_EVALUATIONS:
            raise RunError(f"every episode of evaluation is cut short. {episodes[-1].fault}")

    def _rest(self, cpu_seconds: float) -> None:
        """Pause for long enough that the work just done comes to `cpu_share` of the machine."""
        earned_in = cpu_seconds / (self._config.cpu_share * cores())
        self._rest_until = time.monotonic() + earned_in - cpu_seconds / self._workers.size

    def _read_zoo(self) -> None:
        self._run = self._zoo.run
        if entries := self._zoo.entries():
            records = latest_records(entries).items()
            self.report = replace(
                self.report,
                latest=entries[-1],
                best=self._zoo.find(),
                records=tuple((name, getattr(entry, name) or 0.0) for name, entry in records),
            )
