"""The actors' role: keeps the ordered number of collecting workers alive, and reports on them."""

import logging
import threading
import time
from dataclasses import dataclass, replace

import ray

from footfall.actors.census import Census
from footfall.actors.shift import Shift
from footfall.actors.watchdog import WatchedWorker, WorkerLostError
from footfall.actors.worker import WorkerSetup
from footfall.core.env_config import EnvConfig
from footfall.core.errors import explain
from footfall.core.hub import Hub
from footfall.core.records import Broadcast
from footfall.core.reports import ActorsReport, Process
from footfall.core.wire import Topic

log = logging.getLogger(__name__)

# Between visits to the hub. In an embedded run they take the interpreter from the learner, but as
# a run begins and ends the learner waits for them.
STEADY_SECONDS, EAGER_SECONDS = 0.25, 0.05
PLACEMENT_SECONDS = 10.0
LEAVING_SECONDS = 4.0  # for actors to hand in what they hold, when the role is stopped


@dataclass
class _Seat:
    """One actor, through all its lives."""

    index: int
    worker: WatchedWorker | None = None
    process: Process | None = None  # once the worker is up
    since: float = 0.0  # when the worker was asked for
    leaving: bool = False
    drained: bool = True
    losses: int = 0  # since it last ended an episode well


class Fleet(Census):
    def __init__(
        self, envs: tuple[EnvConfig, ...], seed: int, setup: WorkerSetup, hub: Hub, threads: int = 1
    ) -> None:
        super().__init__(ActorsReport())
        self._envs = envs
        self._seed = seed
        self._setup = setup
        self._threads = threads  # in each actor
        self._hub = hub
        self._seats: dict[threading.Thread, _Seat] = {}
        self._closing = threading.Event()
        self._simulators = 1
        self._losses_in_a_row = 0
        self._most_wanted = 0  # a node that leaves lowers the count, and takes its actors along

    def run(self, stop: threading.Event) -> None:
        orders, reports = Topic(self._hub, Broadcast), Topic(self._hub, ActorsReport)
        wanted = 1  # the learner can give no orders until one has described the simulator
        try:
            while True:
                if broadcast := orders.read():
                    wanted = 0 if broadcast.phase == "finished" else broadcast.actors
                    self._simulators = broadcast.actors * broadcast.envs
                self._most_wanted = max(self._most_wanted, wanted)
                self._resize(wanted)
                self._take_stock(wanted, broadcast)
                reports.post(posted := self.report)
                if posted.failure:
                    return
                steady = broadcast is not None and broadcast.phase == "training"
                if stop.wait(STEADY_SECONDS if steady else EAGER_SECONDS):
                    self._drain()
                    return
        except Exception as error:  # the learner must hear of it, or it would wait for ever
            self.report = replace(self.report, failure=explain(error))
            reports.post(self.report)
        finally:
            self._closing.set()
            for thread, seat in self._seats.items():
                while thread.is_alive():
                    if worker := seat.worker:
                        worker.kill()
                    thread.join(0.1)

    def _drain(self) -> None:
        self._resize(0)
        deadline = time.monotonic() + LEAVING_SECONDS
        for thread, seat in self._seats.items():
            while not seat.drained and time.monotonic() < deadline:
                thread.join(0.05)

    def _resize(self, wanted: int) -> None:
        self._seats = {thread: seat for thread, seat in self._seats.items() if thread.is_alive()}
        staying = [seat for seat in self._seats.values() if not seat.leaving]
        staying.sort(key=lambda seat: seat.process is None)
        for seat in staying[wanted:]:
            seat.leaving = True
            if seat.process is None and (worker := seat.worker):
                worker.kill()  # it may never be placed
        taken = {seat.index for seat in staying}
        free = (index for index in range(wanted) if index not in taken)
        for _ in range(wanted - len(staying)):
            seat = _Seat(next(free))
            thread = threading.Thread(target=self._keep_filled, args=(seat,), daemon=True)
            self._seats[thread] = seat
            thread.start()

    def _take_stock(self, wanted: int, orders: Broadcast | None) -> None:
        seats = self._seats.values()
        long_ago = time.monotonic() - PLACEMENT_SECONDS
        unplaced = sum(bool(s.worker and not s.process and s.since < long_ago) for s in seats)
        if unplaced and ray.available_resources().get("CPU", 0) >= self._setup.cpus:
            unplaced = 0  # they are only slow to start
        if unplaced > self.report.unplaced:
            log.warning(
                "%d of %d actors cannot be placed: the Ray cluster has no CPU free",
                unplaced,
                wanted,
            )
        with self._lock:
            self.report = replace(
                self.report,
                actors=tuple(process for seat in seats if (process := seat.process)),
                wanted=wanted,
                unplaced=unplaced,
                drained=bool(orders and orders.phase != "training")
                and all(seat.drained for seat in seats),
            )

    def _keep_filled(self, seat: _Seat) -> None:
        while not seat.leaving and not self._closing.is_set():
            seat.since = time.monotonic()
            seat.worker = worker = WatchedWorker(self._setup)
            try:
                self._live(seat, worker)
                worker.kill()
            except WorkerLostError as loss:
                if not seat.leaving and not self._closing.is_set():
                    self._count_loss(seat, loss)
            seat.worker, seat.process, seat.drained = None, None, True
            if seat.losses:
                self._closing.wait(min(0.25 * 2 ** min(seat.losses - 1, 5), 5))

    def _live(self, seat: _Seat, worker: WatchedWorker) -> None:
        seat.process = worker.wait_until_up()
        task = worker.prepare(self._envs)
        if self.report.task is None:
            task = replace(task, step_seconds=worker.work("time_steps", task))
            with self._lock:
                self.report = replace(self.report, task=task)
        elif task.sources != self.report.task.sources:
            raise WorkerLostError("the env's files have changed since the run began")
        worker.set_up("enlist", self._hub, task, self._seed, seat.index, self._threads)
        seat.drained = False
        while True:
            leaving = seat.leaving
            shift = worker.collect(leaving)
            self._count(seat, shift)
            seat.drained = shift.drained
            if shift.spent:
                log.info("actor %d is over workers.memory_limit_mb: replacing it", seat.index)
            if shift.spent or (leaving and shift.drained):
                return

    def _count(self, seat: _Seat, shift: Shift) -> None:
        self.count(shift, self._simulators)
        if any(episode.fault is None for episode in shift.episodes):
            seat.losses = self._losses_in_a_row = 0

    def _count_loss(self, seat: _Seat, loss: WorkerLostError) -> None:
        log.warning("replacing actor %d: %s", seat.index, str(loss).partition("\n")[0])
        with self._lock:
            seat.losses += 1
            self._losses_in_a_row += 1
            failure = self.report.failure
            if self._losses_in_a_row > 4 + 3 * self._most_wanted:
                failure = f"no actor lives to end an episode of {self._envs[0].id}: {loss}"
            self.report = replace(self.report, restarts=self.report.restarts + 1, failure=failure)
