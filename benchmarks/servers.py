"""A Redis server for the benchmarks beside this file."""

import socket
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as free:
        return int(free.getsockname()[1])


def redis_command(port: int) -> list[str]:
    return ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", ""]


@contextmanager
def redis_server() -> Iterator[str]:
    """Yields its `HOST:PORT`."""
    port = free_port()
    with subprocess.Popen(redis_command(port), stdout=subprocess.DEVNULL) as server:
        try:
            yield f"127.0.0.1:{port}"
        finally:
            server.terminate()
