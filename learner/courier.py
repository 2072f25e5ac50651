"""Goes to the hub for the learner, in a thread, so that no update waits for a round trip."""

from collections.abc import Callable
from concurrent import futures

from footfall.core.hub import Hub
from footfall.core.model_file import Model
from footfall.core.records import Broadcast
from footfall.core.reports import ActorsReport, EvaluatorReport
from footfall.core.timer import Timer
from footfall.core.wire import WEIGHTS, Topic


class Courier:
    """One trip at a time, so notices keep their order and chunks cannot pile up here.

    It carries copies on the host, and never touches the learner's state or device.
    """

    def __init__(self, hub: Hub, recalled: Callable[[], bool]) -> None:
        """Once `recalled` it leaves the hub alone, for each call to a dead one takes seconds."""
        self.actors_report: ActorsReport | None = None
        self.evaluator_report: EvaluatorReport | None = None
        self._hub = hub
        self._recalled = recalled
        self._listen_timer = Timer(0.25)
        self._thread = futures.ThreadPoolExecutor(1, "courier")
        self._trip: futures.Future[list[bytes]] | None = None

    def send(self, weights: Model | None, broadcast: Broadcast | None, wait: float) -> None:
        """Set out to post these, read the reports, and wait up to `wait` s for chunks."""
        assert self._trip is None, "the last trip's chunks were not collected"
        self._trip = self._thread.submit(self._travel, weights, broadcast, wait)

    def is_back(self, wait: float) -> bool:
        return self._trip is None or bool(futures.wait([self._trip], wait).done)

    def collect(self) -> list[bytes]:
        """The chunks of the last trip, once it is over."""
        trip, self._trip = self._trip, None
        return trip.result() if trip else []

    def visit(self, broadcast: Broadcast) -> None:
        """Post and read in the caller's thread, and take no chunk."""
        self._post(None, broadcast)
        self._listen()

    def _travel(self, weights: Model | None, orders: Broadcast | None, wait: float) -> list[bytes]:
        self._post(weights, orders)
        if self._listen_timer.due():
            self._listen()
        return [] if self._recalled() else self._hub.take(wait)

    def _post(self, weights: Model | None, broadcast: Broadcast | None) -> None:
        if weights and not self._recalled():  # before the broadcast that names them
            self._hub.post(WEIGHTS, weights.without_critics().encode())
        if broadcast and not self._recalled():
            Topic(self._hub, Broadcast).post(broadcast)

    def _listen(self) -> None:
        if not self._recalled():
            self.actors_report = Topic(self._hub, ActorsReport).read()
        if not self._recalled():
            self.evaluator_report = Topic(self._hub, EvaluatorReport).read()
