"""Whether the replay will fit this machine's memory once it is full."""

from contextlib import suppress

import psutil

from footfall.core import machine
from footfall.core.spaces import Spaces
from footfall.learner.defaults import ACTOR_BYTES, check_replay_fits


def check_room(capacity: int, spaces: Spaces, workers: int = 0) -> None:
    """A replay takes its memory only as it fills. `workers` are yet to start on this machine."""
    own, held = psutil.Process(), 0
    for process in own, *own.children(recursive=True):
        with suppress(psutil.Error):
            held += machine.held_bytes(process)
    limit = machine.memory_bytes()  # in a container, the kernel's own figures are the host's
    free = min(psutil.virtual_memory().available, max(limit - held, limit // 4))
    kept = min(free // 2, free // 10 + (1 + workers) * ACTOR_BYTES)
    check_replay_fits(capacity, spaces, free - kept, "this machine's spare memory")
