"""What users have asked of a running learner. Other threads and signal handlers set these."""

import threading
from dataclasses import dataclass, field


@dataclass
class Requests:
    actors: int = 0
    room: int | None = None  # for actors, on the nodes that have joined a run's own head
    stop: bool = False
    signals: int = 0  # one: save and end soon; two: save and end now
    interrupted: threading.Event = field(default_factory=threading.Event)  # by the first signal
    error: BaseException | None = None  # of the user's code in this process: save, then raise it

    def signal(self) -> None:
        self.signals += 1
        self.interrupted.set()
