"""Times a model's download over loopback, from the zoo's process and relayed by a second one.

python benchmarks/download.py
"""

import argparse
import multiprocessing
import random
import statistics
import time
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing.connection import Connection
from types import SimpleNamespace
from typing import Any

from footfall.core.deployment import ServiceConfig
from footfall.services.rpc.client import Client
from footfall.services.rpc.server import serve_rpc


def serve(pipe: Connection, megabytes: int, upstream: str | None) -> None:
    zoo: Any
    if upstream is None:
        model = random.Random(0).randbytes(10**6) * megabytes
        zoo = SimpleNamespace(model=lambda id: model)
    else:
        zoo = Client(upstream)
    with serve_rpc(ServiceConfig(), zoo=zoo) as address:
        pipe.send(address)
        pipe.recv()


@contextmanager
def server(megabytes: int, upstream: str | None = None) -> Iterator[str]:
    processes = multiprocessing.get_context("spawn")
    ours, theirs = processes.Pipe()
    process = processes.Process(target=serve, args=(theirs, megabytes, upstream))
    process.start()
    theirs.close()
    try:
        yield ours.recv()
    finally:
        ours.send("stop")
        process.join()


def download_seconds(address: str, megabytes: int) -> float:
    start = time.perf_counter()
    with Client(address) as client:
        assert len(client.model("last")) == megabytes * 10**6
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=100)
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    size = options.megabytes
    with server(size) as evaluator, server(size, upstream=evaluator) as learner:
        for route, address in {"direct": evaluator, "relayed": learner}.items():
            times = [download_seconds(address, size) for _ in range(options.repeats)]
            print(
                f"{size} MB {route}: median {statistics.median(times):.2f} s, "
                f"slowest {max(times):.2f} s of {len(times)}"
            )


if __name__ == "__main__":
    main()
