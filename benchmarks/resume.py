"""Seconds to resume a run whose replay holds a million Humanoid-sized transitions.

python benchmarks/resume.py [--chunk 256]

The clock covers a new process, from before its imports until its first update. For the cold
figure the run's files are dropped from the page cache first.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from footfall.core.records import Chunk, Label, Transitions
from footfall.core.reports import Task
from footfall.core.spaces import Spaces
from footfall.core.wire import encode_chunk
from footfall.learner import defaults
from footfall.learner.training import Training
from footfall.services.settings.sources import Sources

SPACES, STEPS = Spaces.flat(348, 17), 1_000_000


def open_run(run_dir: Path) -> Training:
    config = Sources(None, ({"env": "Humanoid-v5", "learner.device": "cpu"},)).config()
    return Training(defaults.fit(config, Task(SPACES, (), {})), "run", SPACES, run_dir)


def fill(run_dir: Path, rows: int) -> None:
    training, random = open_run(run_dir), np.random.default_rng(0)
    steps = Transitions(
        episode=np.arange(rows) % 16,
        observation=random.random((rows, SPACES.observation_size), np.float32),
        action=random.random((rows, SPACES.action_size), np.float32),
        reward=random.random(rows, np.float32),
        next_observation=random.random((rows, SPACES.observation_size), np.float32),
        terminated=np.zeros(rows, np.bool_),
    )
    for sequence in range(-(-STEPS // rows)):
        training.take_in([encode_chunk(Chunk(Label("run", "life", sequence, 0, 0, 0), steps))])
    training.save()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--chunk", type=int, default=256, help="Transitions in a chunk.")
    parser.add_argument("--resume", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.resume:
        training = open_run(options.resume)
        training.update(0)
        assert (len(training.feed), training.updates) == (STEPS, 1)
        os._exit(0)
    with tempfile.TemporaryDirectory(dir=".") as folder:  # /tmp may be memory
        fill(Path(folder), options.chunk)
        segments = list(Path(folder).glob("replay/*"))
        print(f"{sum(file.stat().st_size for file in segments) / 1e9:.2f} GB on disk")
        for cache in ("cold", "warm") * 2:
            for segment in segments if cache == "cold" else ():
                with segment.open("rb") as file:
                    os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
            started = time.perf_counter()
            subprocess.run([sys.executable, __file__, "--resume", folder], check=True)
            print(f"{cache}: {time.perf_counter() - started:.1f} s", flush=True)


if __name__ == "__main__":
    main()
