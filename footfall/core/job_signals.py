"""Slurm signals every process of a job. Only footfall's command may act on that.

It needs Ray to take in the actors' last steps, and to score the last checkpoint.
"""

import os
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from footfall.core.machine import in_slurm_job

ENDING = (signal.SIGTERM, signal.SIGUSR1)


@contextmanager
def children_shielded() -> Iterator[None]:
    """A blocked signal stays so in all descendants, whatever handlers they install."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, ENDING if in_slurm_job() else ())
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def shield_only_this_process() -> None:
    """For a shielded worker's main thread: its simulator must be able to end its children."""
    blocked = signal.pthread_sigmask(signal.SIG_BLOCK, ())
    if not (in_slurm_job() and signal.SIGTERM in blocked):
        return

    def handle_with(handler: signal.Handlers | Callable[..., None]) -> None:
        for number in ENDING:
            signal.signal(number, handler)

    handle_with(lambda *_: None)
    os.register_at_fork(after_in_child=lambda: handle_with(signal.SIG_DFL))
    signal.pthread_sigmask(signal.SIG_UNBLOCK, ENDING)
