"""What the learner spends beyond its updates and its arrays.

    python benchmarks/learner_costs.py time [--env HalfCheetah-v5] [--set KEY=VALUE]...
    python benchmarks/learner_costs.py memory [--observations 11 --actions 3]

`time` runs a real training. `outside_updates` is the share of wall time in which the learner's loop
did anything else: intake, publishing, checkpoints and waiting. Work that was moved to other threads
can still take its core or the GIL: `stalled_in_updates` is the share in which the loop was inside
an update but not running. Data was plentiful if `waiting` is 0.

`memory` fills a replay on the CPU one and a half times, through the learner's intake, and compares
the growth of the process with the transitions' size as float32 arrays.
"""

import argparse
import json
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil

import footfall
from footfall.core.records import Chunk, Label, Transitions
from footfall.core.reports import Task
from footfall.core.spaces import Spaces
from footfall.core.wire import encode_chunk
from footfall.learner import defaults
from footfall.learner.loop import Learner
from footfall.learner.training import Training
from footfall.services.settings.sources import Sources, assignments

SKIPPED_SECONDS = 2  # after the first update
CHUNK_STEPS, ACTORS = 512, 8


def time_shares(args: argparse.Namespace, folder: Path) -> dict[str, float]:
    rounds, learners = [], []
    update, train = Training.update, Learner.train

    def timed_update(training: Training, *arguments: float) -> None:
        waited, updates = learners[0].report().waiting_seconds, training.updates
        start, cpu = time.perf_counter(), time.thread_time()
        update(training, *arguments)
        end, cpu = time.perf_counter(), time.thread_time() - cpu
        rounds.append((start, end - start, cpu, waited, updates))

    def noted_train(learner: Learner) -> str:
        learners.append(learner)
        return train(learner)

    Training.update, Learner.train = timed_update, noted_train
    settings = {"evaluation.final_seconds": 0}
    for layer in assignments(args.set):
        settings |= layer
    footfall.train(
        env=args.env, minutes=args.seconds / 60, run_dir=folder, set=settings, progress=False
    )
    kept = np.array([each for each in rounds if each[0] > rounds[0][0] + SKIPPED_SECONDS])
    wall, _, _, waited, updates = kept[-1] - kept[0]
    _, inside, running, _, _ = kept[:-1].sum(0)
    return {
        "seconds": wall,
        "updates_per_second": updates / wall,
        "outside_updates": 1 - inside / wall,
        "waiting": waited / wall,
        "stalled_in_updates": (inside - running) / wall,
    }


def memory(args: argparse.Namespace, folder: Path) -> dict[str, float]:
    spaces, random = Spaces.flat(args.observations, args.actions), np.random.default_rng(0)
    steps = Transitions(
        episode=np.arange(CHUNK_STEPS) % 16,
        observation=random.random((CHUNK_STEPS, args.observations), np.float32),
        action=random.random((CHUNK_STEPS, args.actions), np.float32),
        reward=random.random(CHUNK_STEPS, np.float32),
        next_observation=random.random((CHUNK_STEPS, args.observations), np.float32),
        terminated=np.zeros(CHUNK_STEPS, np.bool_),
    )

    def filled(capacity: int) -> Training:
        learner = {"device": "cpu", "replay_capacity": capacity}
        config = Sources(None, ({"env": "Synthetic-v0", "learner": learner},)).config()
        (run_dir := folder / str(capacity)).mkdir()
        training = Training(defaults.fit(config, Task(spaces, (), {})), "run", spaces, run_dir)
        for number in range(3 * capacity // (2 * CHUNK_STEPS)):
            sequence, life = divmod(number, ACTORS)
            label = Label("run", str(life), sequence, 0, 0, 0)
            training.take_in([encode_chunk(Chunk(label, steps))])
        training.update(0)
        assert len(training.feed) == capacity
        return training

    # A small learner first, so that libraries and their buffers are not counted as the replay.
    learners = [filled(16 * CHUNK_STEPS)]
    before = psutil.Process().memory_info().rss
    learners.append(filled(args.capacity))
    grown = psutil.Process().memory_info().rss - before
    arrays = 4 * args.capacity * (2 * args.observations + args.actions + 2)  # reward and discount
    return {"arrays_mb": arrays / 1e6, "grown_mb": grown / 1e6, "excess": grown / arrays - 1}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    (timing := commands.add_parser("time")).set_defaults(measure=time_shares)
    timing.add_argument("--env", default="HalfCheetah-v5")
    timing.add_argument("--seconds", type=float, default=20)
    timing.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    (filling := commands.add_parser("memory")).set_defaults(measure=memory)
    filling.add_argument("--observations", type=int, default=11)
    filling.add_argument("--actions", type=int, default=3)
    filling.add_argument("--capacity", type=int, default=1_000_000)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        figures = args.measure(args, Path(folder))
    print(json.dumps({name: round(value, 4) for name, value in figures.items()}))


if __name__ == "__main__":
    main()
