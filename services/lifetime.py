"""Threads and signal handlers that last for one `with` block."""

import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager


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
    """Calls `handle` for Ctrl-C, SIGTERM and a closed terminal, unless it is ignored (`nohup`)."""
    numbers = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:
        numbers.append(signal.SIGHUP)
    if threading.current_thread() is not threading.main_thread():
        numbers = []  # Python lets only the main thread handle them
    before = {number: signal.signal(number, lambda *_: handle()) for number in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
