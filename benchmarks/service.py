"""Training throughput through Redis and a Ray cluster, against the embedded run's.

python benchmarks/service.py

The two take turns, with the same settings. Rates are read from each run's `progress.jsonl`, after
its first seconds.
"""

import argparse
import json
import secrets
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from servers import free_port, redis_server

SETTLING_SECONDS = 5


@contextmanager
def footfall(folder: Path, *words: str) -> Iterator[None]:
    command = [Path(sys.executable).with_name("footfall"), *words]
    with (
        (folder / "log").open("a") as log,
        subprocess.Popen(command, cwd=folder, stdout=log, stderr=log) as process,
    ):
        try:
            yield
        finally:
            process.terminate()


def embedded(stack: ExitStack, folder: Path) -> None:
    stack.enter_context(footfall(folder, "train", "config.json", "--run-dir=learner"))


def served(stack: ExitStack, folder: Path) -> None:
    port = free_port()
    (folder / "token").write_text(secrets.token_hex())
    settings = [
        f"--set=redis.address={stack.enter_context(redis_server())}",
        f"--set=ray.address=127.0.0.1:{port}",
        "--set=ray.token_file=token",
    ]
    stack.enter_context(footfall(folder, "node", f"--port={port}", "--token-file=token"))
    for role in "actors", "evaluator", "learner":
        own = f"--set=run_dir={role}"
        stack.enter_context(footfall(folder, "serve", role, "config.json", own, *settings))


def steps_per_second(start: Callable[[ExitStack, Path], None], env: str, seconds: float) -> float:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        (folder / "config.json").write_text(json.dumps({"env": env}))
        start(stack, folder)
        progress, deadline = folder / "learner/progress.jsonl", time.monotonic() + seconds + 40
        while time.monotonic() < deadline:
            time.sleep(1)
            lines = progress.read_text().splitlines() if progress.exists() else []
            rows = [row for row in map(json.loads, lines) if row["seconds"] >= SETTLING_SECONDS]
            if rows and (elapsed := rows[-1]["seconds"] - rows[0]["seconds"]) >= seconds:
                return float((rows[-1]["steps"] - rows[0]["steps"]) / elapsed)
        raise SystemExit(f"the {start.__name__} run did not train:\n{(folder / 'log').read_text()}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--env", default="HalfCheetah-v5")
    parser.add_argument("--seconds", type=float, default=20)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    ratios = []
    for _ in range(options.repeats):
        one, other = (steps_per_second(s, options.env, options.seconds) for s in (embedded, served))
        ratios.append(other / one)
        print(f"embedded {one:,.0f} steps/s, served {other:,.0f} steps/s: {ratios[-1]:.0%}")
    print(f"median: {statistics.median(ratios):.0%}")


if __name__ == "__main__":
    main()
