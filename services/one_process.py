"""The actor and the evaluator of a one-process run, which take turns on the learner's thread."""

import hashlib
import logging
import random
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np
import torch

from footfall.actors.census import Census
from footfall.actors.collector import Collector
from footfall.actors.own_pool import OwnPool
from footfall.actors.player import JOB_WIDTH
from footfall.actors.stepping import Manner
from footfall.actors.worker import Worker, WorkerSetup
from footfall.core.config import Config
from footfall.core.hub import Hub
from footfall.core.machine import this_process
from footfall.core.records import Broadcast
from footfall.core.reports import ActorsReport, EvaluatorReport, Task
from footfall.core.wire import Topic
from footfall.evaluator.loop import Evaluator, goals_of
from footfall.evaluator.zoo import Zoo
from footfall.learner import defaults
from footfall.learner.in_turn import LearnerInTurn
from footfall.learner.loop import Learner
from footfall.learner.requests import Requests
from footfall.learner.training import Training
from footfall.services.hubs.memory_hub import MemoryHub

log = logging.getLogger(__name__)

UPDATE_SECONDS = 0.003  # nominal, as a level's step is


class Turns:
    """Implements `OtherRoles`. What either role raises becomes the run's `Requests.error`."""

    def __init__(self, task: Task, run_dir: Path, requests: Requests) -> None:
        self.hub = MemoryHub()
        self.census = Census(ActorsReport(task, (this_process(),), wanted=1))
        Topic(self.hub, ActorsReport).post(self.census.report)
        self._task = task
        self._run_dir = run_dir
        self._requests = requests
        self._closing = ExitStack()
        self._rest_until = 0.0  # in nominal seconds of training
        self._acted = 0  # turns
        # The first weights would depend on the machine's core count.
        self._closing.callback(torch.set_num_threads, torch.get_num_threads())
        torch.set_num_threads(1)

    def learner(
        self, training: Training, hub: Hub, requests: Requests, address: str, task: str
    ) -> Learner:
        """Sets the roles up, now that the run's state is known."""
        config, sources = training.config, self._task.sources
        if (config.actors.count or 1) > 1:
            log.info("one process has one actor: actors.count is not used")
        self._training, life = training, _next_life(training)
        manner = Manner(timed=False, raises=config.workers.raise_errors)
        self._closing.enter_context(_seeded_globals(int(life, 16)))
        self._collector = Collector(
            hub, self._task.envs, config.seed, 0, task, config.actors.threads, sources, life, manner
        )
        self._closing.callback(self._collector.close)
        worker = Worker(WorkerSetup(config.workers, 0, manner=manner))
        self._closing.callback(worker.close)
        self._pool = OwnPool(worker, 1 if config.actors.envs == 1 else JOB_WIDTH, self._heed)
        self._evaluator = Evaluator(
            replace(config.evaluation, cpu_share=1),  # its rests are counted here
            config.zoo,
            config.stage_envs,
            Zoo(self._run_dir),
            hub,
            self._pool,
            lambda _, id: training.checkpoints.model(id),
            partial(goals_of, config),
        )
        self._evaluator.open_zoo()
        return LearnerInTurn(self, training, hub, requests, address, task)

    @property
    def actors_report(self) -> ActorsReport:
        return self.census.report

    @property
    def evaluator_report(self) -> EvaluatorReport:
        return self._evaluator.report

    def act(self, orders: Broadcast, is_recalled: Callable[[], bool]) -> None:
        with self._turn():
            started = time.thread_time()  # which a pause at a breakpoint does not add to
            shift = self._collector.take_turn(orders, is_recalled)
            self._acted += 1
            if self._acted == 2 and shift.steps:  # the first has built the simulators
                seconds = (time.thread_time() - started) / shift.steps
                _advise(self._training.config, replace(self._task, step_seconds=seconds))
            self.census.count(shift, orders.envs)

    def evaluate(self, orders: Broadcast, is_recalled: Callable[[], bool]) -> None:
        self._orders, self._is_recalled, self._abandon = orders, is_recalled, threading.Event()
        step_seconds, training = defaults.level_of(self._task).nominal_seconds, self._training
        trained = training.steps * step_seconds + training.updates * UPDATE_SECONDS
        is_awaited = training.unscored or not orders.allowance or orders.phase != "training"
        if trained < self._rest_until and not is_awaited:
            return
        steps_before = self._pool.steps
        with self._turn():
            for _ in range(len(orders.checkpoints) + 2):  # an unfinished duel, and the last report
                if self._abandon.is_set() or not self._evaluator.take_turn(self._abandon):
                    break
        seconds = (self._pool.steps - steps_before) * step_seconds
        self._rest_until = trained + seconds * (1 / training.config.evaluation.cpu_share - 1)

    def close(self) -> None:
        self._closing.close()

    def _heed(self) -> None:
        """An evaluation that is recalled is given up, unless it is the last: that one is cut."""
        if not self._is_recalled():
            return
        if self._orders.phase == "training":
            self._abandon.set()
        else:
            Topic(self.hub, Broadcast).post(replace(self._orders, phase="finished"))

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """Simulators and policies compute as in a worker, so that scores can be repeated."""
        threads = torch.get_num_threads()
        torch.set_num_threads(1)
        torch.set_flush_denormal(False)
        try:
            with torch.no_grad():
                yield
        except BaseException as error:  # a debugger's `quit` too
            self._requests.error = error
        finally:
            torch.set_num_threads(threads)


def _advise(config: Config, timed: Task) -> None:
    """Says so if a slow simulator has a fast one's settings. It changes none of them."""
    fast, level, learner = defaults.LEVELS[0], defaults.level_of(timed), config.learner
    given = learner.updates_per_step or fast.updates_per_step, config.actors.envs
    if level is not fast and given == (fast.updates_per_step, fast.envs):
        advice = {"actors.envs": level.envs, "learner.checkpoint_steps": level.checkpoint_steps}
        pace = {
            "learner.updates_per_step": level.updates_per_step,
            "learner.warmup_steps": level.warmup_steps,
        }
        settings = advice if config.algorithm.on_policy else advice | pace
        log.warning(
            "one process assumes a fast simulator, and this one takes %.3g ms a step: consider %s",
            1000 * (timed.step_seconds or 0),
            " ".join(f"--set {key}={value}" for key, value in settings.items()),
        )


def _next_life(training: Training) -> str:
    """Follows from the seed and the run so far, and is new to that run."""
    origin = f"{training.config.seed}/{training.steps}"
    lives = (hashlib.sha256(f"{origin}/{n}".encode()).hexdigest()[:16] for n in count())
    return next(life for life in lives if life not in training.intake.received)


@contextmanager
def _seeded_globals(seed: int) -> Iterator[None]:
    """For envs that draw from these, and not from their `np_random`."""
    python, numpy = random.getstate(), np.random.get_state()
    with torch.random.fork_rng(devices=[]):
        random.seed(seed)
        np.random.seed(divmod(seed, 2**32))
        torch.default_generator.manual_seed(seed)
        try:
            yield
        finally:
            random.setstate(python)
            np.random.set_state(numpy)
