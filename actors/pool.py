"""Workers that take jobs. Each job gets exactly one result, be it a fault."""

import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from math import ceil
from queue import Empty

from numpy.typing import ArrayLike

from footfall.actors.batch_jobs import JOB_STEPS, BatchJob
from footfall.actors.orders import BatchOrder, EpisodeOrder, Order
from footfall.actors.player import JOB_WIDTH, Jobs
from footfall.actors.watchdog import WatchedWorker, WorkerLostError
from footfall.actors.worker import WorkerSetup
from footfall.core.batches import Batch, Prediction
from footfall.core.env_config import EnvConfig
from footfall.core.errors import InputError, RunError
from footfall.core.rollouts import Frame, Played, Rollout
from footfall.core.scores import Episode

BATCH_SECONDS = 2.0  # episodes that run side by side end together, so long ones run one by one
TRIES_ALONE = 2  # a job that takes down this many workers, on its own, is a fault


class Pool:
    def __init__(self, setup: WorkerSetup, size: int) -> None:
        self.size = size
        self.restarts = 0
        self.busy_seconds = 0.0  # summed over workers
        self._setup = setup
        self._workers = [WatchedWorker(setup).start_loading_torch() for _ in range(size)]
        self._prepared: list[EnvConfig | None] = [None] * size
        self._sources: dict[str, dict[str, str]] = {}  # for each env
        self._threads = ThreadPoolExecutor(size)
        self._lock = threading.Lock()
        self._width = 1  # until episodes are known to be quick

    def run(
        self, model: bytes, env: EnvConfig, seeds: Sequence[int], cancel: Callable[[], bool]
    ) -> list[Episode]:
        """The seeds' episodes, in order. `cancel` is asked a few times a second.

        Once it says so, the list ends before the first seed without a result: taking whichever
        episodes had finished would favour short ones.
        """
        order = EpisodeOrder(env, deque(seeds), model=model)
        with self._serving(order, self.size) as tasks:
            while len(order.results) < len(seeds) and not cancel():
                if not wait(tasks, timeout=0.2).not_done:
                    break
        return order.finished(seeds)

    def roll_out(
        self,
        model: bytes,
        env: EnvConfig,
        seeds: Sequence[int],
        rollout: Rollout,
        cancel: Callable[[], bool] = lambda: False,
        screen: Callable[[Iterator[Frame]], object] = lambda frames: deque(frames, 0),
    ) -> list[Played]:
        """As `run`. In a trial, a seed is the first of that many consecutive ones.

        `screen` is called on this thread, with the film's frames as they come. Workers wait for it,
        and if it returns before the last frame, the rollout is cancelled. One worker plays all the
        episodes of a film, so that they come in order.
        """
        order = EpisodeOrder(env, deque(seeds), model=model, rollout=rollout)
        every = order.episodes_of(seeds)

        def frames() -> Iterator[Frame]:
            while not cancel():
                # Read first, for an episode's last frames are queued before its result is kept.
                over = len(order.results) == len(every) or all(task.done() for task in tasks)
                try:
                    yield from order.frames.get(block=not over, timeout=0.05)
                except Empty:
                    if over:
                        return

        with self._serving(order, 1 if rollout.speed else self.size) as tasks:
            screen(frames())
        return [e if isinstance(e, Played) else Played(**vars(e)) for e in order.finished(every)]

    def predict(
        self,
        env: EnvConfig,
        parameters: ArrayLike,
        states: ArrayLike,
        actions: ArrayLike,
        *,
        past_termination: bool = False,
    ) -> Prediction:
        """`Predictor.predict`, with the rows shared among the workers.

        A lost worker's rows go to another. Those of a job that fails are masked, with its fault.
        """
        batch, shape = Batch.of(parameters, states, actions, past_termination)
        rounds = ceil(len(batch) * batch.actions.shape[1] / (JOB_STEPS * self.size))
        rows = ceil(len(batch) / (rounds * self.size))
        parts = [batch[first : first + rows] for first in range(0, len(batch), rows)]
        order = BatchOrder(env, deque(range(len(parts))), parts=parts)
        with self._serving(order, self.size) as tasks:
            while len(order.results) < len(parts) and wait(tasks, timeout=0.2).not_done:
                pass
        for result in order.results.values():
            if isinstance(result, InputError):
                raise result
        return order.joined().shaped(shape)

    def sources(self, env: EnvConfig) -> dict[str, str]:
        """The hashes of the files behind every episode of `env` so far."""
        return self._sources.get(repr(env.build), {})

    def close(self) -> None:
        for worker in self._workers:
            worker.kill()
        self._threads.shutdown()

    @contextmanager
    def _serving(self, order: Order, workers: int) -> Iterator[list[Future[None]]]:
        tasks = [self._threads.submit(self._serve, slot, order) for slot in range(workers)]
        try:
            yield tasks
        finally:
            order.cancelled = True
            for slot, task in enumerate(tasks):
                # Left over are workers in a long step, and those that the cluster has not placed.
                while wait([task], timeout=0.05).not_done:
                    self._workers[slot].kill()
        for task in tasks:
            task.result()

    def _serve(self, slot: int, order: Order) -> None:
        while not order.cancelled and (order.fresh or order.suspects):
            seeds: tuple[int, ...] = ()
            try:
                self._workers[slot].wait_until_up()
                if seeds := self._next_seeds(order):
                    self._run_on(slot, order, seeds)
            except WorkerLostError as loss:
                self._replace(slot)
                if not order.cancelled:
                    self._blame(order, seeds or self._next_seeds(order), loss)

    def _next_seeds(self, order: Order) -> tuple[int, ...]:
        with self._lock:
            if order.suspects:
                return (order.suspects.popleft(),)
            # Batches of even size: each pays for a whole episode of policy calls, however small.
            share = ceil(order.size / self.size)
            width = self._width if isinstance(order, EpisodeOrder) else 1
            count = min(len(order.fresh), ceil(share / ceil(share / width)))
            return tuple(order.fresh.popleft() for _ in range(count))

    def _run_on(self, slot: int, order: Order, seeds: tuple[int, ...]) -> None:
        worker = self._workers[slot]
        if self._prepared[slot] != (env := order.env.build):
            sources = worker.prepare([env]).sources
            if self._sources.setdefault(repr(env), sources) != sources:
                raise RunError(
                    f"the files of {order.env.id} have changed, so its scores would not compare: "
                    "undo the change"
                )
            self._prepared[slot] = env
        if isinstance(order, BatchOrder):
            job = BatchJob(order.env, order.parts[seeds[0]])
            order.results[seeds[0]] = worker.work("predict", job)
        elif isinstance(order, EpisodeOrder):
            self._play_on(slot, order, seeds)

    def _play_on(self, slot: int, order: EpisodeOrder, seeds: tuple[int, ...]) -> None:
        worker = self._workers[slot]
        jobs: Jobs | None = order.jobs(seeds)
        while not order.cancelled and order.missing(seeds):
            shift, jobs = worker.work("run", jobs), None
            order.show(shift.frames)
            with self._lock:
                self.busy_seconds += shift.stepping_seconds
                self.restarts += shift.spent
                if shift.steps and (longest := max((e.length for e in shift.episodes), default=0)):
                    seconds = longest * shift.stepping_seconds / shift.steps
                    self._width = max(1, min(JOB_WIDTH, int(BATCH_SECONDS / seconds)))
            if shift.spent:
                self._replace(slot)
            order.results.update({episode.seed: episode for episode in shift.episodes})

    def _replace(self, slot: int) -> None:
        self._workers[slot].kill()
        self._workers[slot] = WatchedWorker(self._setup).start_loading_torch()
        self._prepared[slot] = None

    def _blame(self, order: Order, seeds: tuple[int, ...], loss: WorkerLostError) -> None:
        with self._lock:
            self.restarts += 1
            for seed in (seed for seed in seeds if order.missing([seed])):
                order.losses[seed] += len(seeds) == 1
                if order.losses[seed] < TRIES_ALONE:
                    order.suspects.append(seed)
                else:
                    order.fail(seed, f"{order.env.id} took down its worker: {loss}")
