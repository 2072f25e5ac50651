"""Workers that take jobs. Each job gets exactly one result, be it a fault."""

import threading
from collections import Counter, deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from math import ceil

from footfall.actors.watchdog import WatchedWorker, WorkerLostError
from footfall.actors.worker import JOB_WIDTH, Jobs, WorkerSetup
from footfall.core.env_config import EnvConfig
from footfall.core.errors import RunError
from footfall.core.scores import Episode

BATCH_SECONDS = 2.0  # episodes that run side by side end together, so long ones run one by one
TRIES_ALONE = 2  # a job that takes down this many workers, on its own, is a fault


@dataclass
class _Order:
    model: bytes
    env: EnvConfig
    fresh: deque[int]
    suspects: deque[int] = field(default_factory=deque)  # their worker was lost; each runs alone
    losses: Counter[int] = field(default_factory=Counter)
    results: dict[int, Episode] = field(default_factory=dict)
    cancelled: bool = False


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
        order = _Order(model, env, deque(seeds))
        tasks = [self._threads.submit(self._serve, slot, order) for slot in range(self.size)]
        try:
            while len(order.results) < len(seeds) and not cancel():
                if not wait(tasks, timeout=0.2).not_done:
                    break
        finally:
            order.cancelled = True
            for slot in range(self.size):
                # Left over are workers in a long step, and those that the cluster has not placed.
                while wait([tasks[slot]], timeout=0.05).not_done:
                    self._workers[slot].kill()
        for task in tasks:
            task.result()
        count = next((i for i, seed in enumerate(seeds) if seed not in order.results), len(seeds))
        return [order.results[seed] for seed in seeds[:count]]

    def sources(self, env: EnvConfig) -> dict[str, str]:
        """The hashes of the files behind every episode of `env` so far."""
        return self._sources.get(repr(env), {})

    def close(self) -> None:
        for worker in self._workers:
            worker.kill()
        self._threads.shutdown()

    def _serve(self, slot: int, order: _Order) -> None:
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

    def _next_seeds(self, order: _Order) -> tuple[int, ...]:
        with self._lock:
            if order.suspects:
                return (order.suspects.popleft(),)
            count = min(self._width, ceil(len(order.fresh) / self.size))
            return tuple(order.fresh.popleft() for _ in range(count))

    def _run_on(self, slot: int, order: _Order, seeds: tuple[int, ...]) -> None:
        worker = self._workers[slot]
        if self._prepared[slot] != order.env:
            sources = worker.prepare([order.env]).sources
            if self._sources.setdefault(repr(order.env), sources) != sources:
                raise RunError(
                    f"the files of {order.env.id} have changed, so its scores would not compare: "
                    "undo the change"
                )
            self._prepared[slot] = order.env
        jobs: Jobs | None = Jobs(order.model, order.env, seeds)
        while not order.cancelled and any(seed not in order.results for seed in seeds):
            shift, jobs = worker.work("run", jobs), None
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

    def _blame(self, order: _Order, seeds: tuple[int, ...], loss: WorkerLostError) -> None:
        with self._lock:
            self.restarts += 1
            for seed in set(seeds) - set(order.results):
                order.losses[seed] += len(seeds) == 1
                if order.losses[seed] < TRIES_ALONE:
                    order.suspects.append(seed)
                else:
                    fault = f"{order.env.id} took down its worker: {loss}"
                    order.results[seed] = Episode(seed, fault=fault)
