"""Hopper-sized transitions a second from a Ray worker, through each hub, into the learner.

python benchmarks/hub.py

The clock runs from the first chunk's encoding until the last has been checked, written to the
journal, added to the replay and synced to disk. No simulator steps and no update is made.

With `--actors N...` it times instead the two notices that grow with the number of actors.
"""

import argparse
import secrets
import statistics
import tempfile
import threading
import time
import timeit
from functools import partial
from pathlib import Path

import numpy as np
import ray
import torch
from servers import redis_server

from footfall.core.deployment import RayConfig, RedisConfig
from footfall.core.hub import Hub
from footfall.core.records import Broadcast, Chunk, Label, Transitions
from footfall.core.reports import ActorsReport, Process
from footfall.core.spaces import Spaces
from footfall.core.wire import Topic, encode_chunk, to_json
from footfall.learner.intake import Intake
from footfall.learner.journal import Journal
from footfall.learner.replay import Replay
from footfall.services.hubs.ray_hub import RayHub
from footfall.services.hubs.redis_hub import RedisHub
from footfall.services.ray_start import ray_session

OBSERVATIONS, ACTIONS = 11, 3
CAPACITY = 1_000_000


@ray.remote(num_cpus=0)
class Sender:
    def send(self, hub: Hub, rows: int, chunks: int) -> None:
        random = np.random.default_rng(0)
        transitions = Transitions(
            episode=np.arange(rows) % 16,
            observation=random.random((rows, OBSERVATIONS), np.float32),
            action=random.random((rows, ACTIONS), np.float32),
            reward=random.random(rows, np.float32),
            next_observation=random.random((rows, OBSERVATIONS), np.float32),
            terminated=np.zeros(rows, np.bool_),
        )
        for sequence in range(chunks):
            hub.push(encode_chunk(Chunk(Label("run", "life", sequence, 0, 0, 0), transitions)))


def transitions_per_second(sender: Sender, hub: Hub, rows: int, chunks: int) -> float:
    spaces = Spaces.flat(OBSERVATIONS, ACTIONS)
    replay = Replay(CAPACITY, spaces, n_step=3, gamma=0.99, device=torch.device("cpu"))
    with tempfile.TemporaryDirectory() as run_dir:
        journal = Journal(Path(run_dir), segment_rows=CAPACITY // 8)
        intake = Intake("run", spaces, journal)
        start = time.perf_counter()
        sending = sender.send.remote(hub, rows, chunks)
        while journal.position < rows * chunks:
            messages = hub.take(30)
            assert messages, "a chunk was lost"
            for chunk in intake.accept(messages, range(1)):
                replay.add(chunk.label.life, chunk.label.sequence, chunk.transitions)
            intake.watermarks()
            intake.start_sync()
        intake.sync()
        seconds = time.perf_counter() - start
    ray.get(sending)
    return rows * chunks / seconds


def time_notices(name: str, hub: Hub, actors: int) -> None:
    marks = {secrets.token_hex(8): 3600 for _ in range(actors)}  # an hour of a chunk a second
    processes = tuple(Process(100_000 + i, f"worker-{i // 32:03d}") for i in range(actors))
    for notice in (
        Broadcast("run", "training", 0, actors, 1, 0, False, 0, 32, marks, marks, (), ""),
        ActorsReport(actors=processes),
    ):
        topic = Topic(hub, type(notice))
        post, read = (
            1000 * statistics.median(timeit.repeat(call, number=1, repeat=30))
            for call in (partial(topic.post, notice), topic.read)
        )
        print(
            f"{name}, {actors} actors, {type(notice).__name__}: {len(to_json(notice)):,} bytes, "
            f"{post:.2f} ms to post, {read:.2f} ms to read"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[1024, 128], help="in a chunk")
    parser.add_argument("--chunks", type=int, default=1000)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--actors", type=int, nargs="+", default=[])
    options = parser.parse_args()
    torch.set_num_threads(1)
    with ray_session(RayConfig()), redis_server() as address:
        through_redis = RedisHub(RedisConfig(address))
        through_redis.wait_until_reachable(threading.Event())
        sender = Sender.remote()
        for name, hub in {"Ray": RayHub(), "Redis": through_redis}.items():
            transitions_per_second(sender, hub, 16, 10)  # imports and connections
            for actors in options.actors:
                time_notices(name, hub, actors)
            for rows in () if options.actors else options.rows:
                rates = [
                    transitions_per_second(sender, hub, rows, options.chunks)
                    for _ in range(options.repeats)
                ]
                print(
                    f"{name}, {rows} a chunk: {statistics.median(rates):,.0f} transitions/s "
                    f"({min(rates):,.0f} to {max(rates):,.0f})"
                )


if __name__ == "__main__":
    main()
