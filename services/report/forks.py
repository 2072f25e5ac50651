"""Shares work among copies of this process, which need not import or register anything again."""

import multiprocessing
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from typing import cast


def can_fork() -> bool:
    """macOS's own libraries do not survive it, and another thread may hold a lock."""
    return sys.platform == "linux" and threading.active_count() == 1


def in_forks[T, R](
    work: Callable[[Sequence[T]], Iterable[R]], items: Sequence[T], count: int
) -> Iterator[R]:
    """What `work` yields for each of `count` shares, as it comes. A copy that dies yields no more.

    Unlike the workers of a pool, these end by themselves if this process is killed.
    """
    context = multiprocessing.get_context("fork")
    readers: list[Connection] = []
    processes = []

    def serve(share: Sequence[T], writer: Connection) -> None:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        for reader in readers:
            reader.close()
        with suppress(BrokenPipeError):
            for result in work(share):
                writer.send(result)

    try:
        for index in range(count):
            reader, writer = context.Pipe(duplex=False)
            readers.append(reader)
            with writer:
                process = context.Process(target=serve, args=(items[index::count], writer))
                process.start()
            processes.append(process)
        while readers:
            for reader in cast("list[Connection]", wait(readers)):
                try:
                    yield reader.recv()
                except EOFError:
                    readers.remove(reader)
    finally:
        for process in processes:
            process.kill()
            process.join()
