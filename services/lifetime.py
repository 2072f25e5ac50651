"""Threads and signal handlers that last for one `with` block."""

import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager

heard: set[int] = set()  # the signals that `on_signals` has handled in this process


@contextmanager
def in_background(work: Callable[[threading.Event], None]) -> Iterator[Future[None]]:
    """Runs `work` until the event that it is given is set, and raises what it raised."""
    stop = threading.Event()
    with ThreadPoolExecutor(1) as executor:
        future = executor.submit(work, stop)
        try:
            yield future
        finally:
            stop.set()
    future.result()


@contextmanager
def on_signals(handle: Callable[[], None]) -> Iterator[None]:
    """Calls `handle` for Ctrl-C, SIGTERM, a closed terminal and a scheduler's warning, SIGUSR1.

    Not for a terminal that is ignored (`nohup`), nor for a SIGUSR1 that the program uses itself.
    """

    def hear(number: int, _: object) -> None:
        heard.add(number)
        handle()

    numbers = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:
        numbers.append(signal.SIGHUP)
    taken = signal.getsignal(signal.SIGUSR1)
    if taken is signal.SIG_DFL or getattr(taken, "__module__", None) == __name__:
        numbers.append(signal.SIGUSR1)
    if threading.current_thread() is not threading.main_thread():
        numbers = []  # Python lets only the main thread handle them
    before = {number: signal.signal(number, hear) for number in numbers}
    mask = signal.pthread_sigmask(signal.SIG_UNBLOCK, numbers)  # a Ray worker may hand on a block
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        for number, handler in before.items():
            signal.signal(number, handler)
