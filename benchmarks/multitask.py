"""A multi-task actor's step rate beside bare Meta-World's, and a run's peak memory.

    python benchmarks/multitask.py rate mt10
    python benchmarks/multitask.py memory mt10 --minutes 5

`rate` alternates a second of the real collector with Meta-World's own envs, which play the
collector's episodes one at a time, with the same tasks and actions. The collector explores with the
preset's network, loads new weights five times a second and encodes its chunks, for a hub in the
same process. `memory` gives its other arguments to `footfall train`.
"""

import argparse
import json
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import contextmanager

import numpy as np
import psutil
from processes import watch

from footfall.actors.collector import Collector
from footfall.core.model_file import Model
from footfall.core.records import Broadcast
from footfall.core.wire import WEIGHTS, decode_chunk, to_json
from footfall.learner.defaults import LEVELS
from footfall.learner.loop import WEIGHTS_SECONDS
from footfall.services.settings.sources import Sources, assignments
from footfall.sims.task import describe

EPISODE_STEPS = 500
MB = 2**20


class EagerLearner:
    """A hub whose learner never pauses the actor."""

    def __init__(self, weights, envs):
        self.chunks, self.stored = [], {}
        self._weights, self._envs = weights, envs

    def push(self, chunk):
        self.chunks.append(chunk)

    def read(self, topic):
        if topic == WEIGHTS:
            return self._weights
        version = int(time.process_time() / WEIGHTS_SECONDS)  # so that load on the host adds none
        marks = self.stored, self.stored
        return to_json(
            Broadcast("", "training", 0, 1, self._envs, version, False, 0, 10**9, *marks, (), "")
        )


class Bare:
    def __init__(self, names):
        import metaworld

        self.envs = []
        for name in names:
            env = metaworld.ALL_V3_ENVIRONMENTS_GOAL_OBSERVABLE[f"{name}-goal-observable"](seed=0)
            env._freeze_rand_vec = False  # a new goal at each reset
            self.envs.append(env)

    def play(self, task, actions):
        env = self.envs[task]
        env.reset()
        for action in actions:
            env.step(action)


class Clock:
    def __init__(self):
        self.steps, self.wall, self.cpu = 0, 0.0, 0.0

    @contextmanager
    def running(self):
        wall, cpu = time.perf_counter(), time.process_time()
        yield
        self.wall += time.perf_counter() - wall
        self.cpu += time.process_time() - cpu


def rate(preset, settings, episodes):
    import torch

    from footfall.core.policy import Policy

    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    config = Sources(preset, assignments(settings)).config()
    task = describe(config.stage_envs)
    spaces = task.spaces
    model = Model.of(Policy(spaces, config.algorithm.fitted(spaces)), config.env).without_critics()
    hub = EagerLearner(model.encode(), config.actors.envs or LEVELS[0].envs)
    collector = Collector(hub, task.envs, config.seed, 0, sources=task.sources)
    bare, before = Bare(spaces.tasks), psutil.Process().memory_info().rss
    ours, theirs, played = Clock(), Clock(), defaultdict(list)
    length = config.env.time_limit or EPISODE_STEPS
    ended, warm_up = 0, len(spaces.tasks)  # episodes in which the envs are built
    while theirs.steps < episodes * length:
        actor, simulator = (ours, theirs) if ended >= warm_up else (Clock(), Clock())
        with actor.running():
            actor.steps += collector.work(leaving=False, retiring=False).steps
        while hub.chunks:
            chunk = decode_chunk(hub.chunks.pop(0), spaces)
            hub.stored[chunk.label.life] = chunk.label.sequence + 1
            steps = chunk.transitions
            tasks = steps.observation[:, spaces.task_columns].argmax(1)
            for episode, index, action in zip(steps.episode, tasks, steps.action, strict=True):
                played[episode].append(action)
                if len(played[episode]) == length:
                    actions, ended = np.array(played.pop(episode)), ended + 1
                    with simulator.running():
                        bare.play(index, actions)
                    simulator.steps += length
    result = {"collector_mb": (psutil.Process().memory_info().rss - before) // MB}
    for kind in "wall", "cpu":
        actor, simulator = (clock.steps / getattr(clock, kind) for clock in (ours, theirs))
        result[kind] = {
            "actor_steps_per_s": round(actor),
            "bare_steps_per_s": round(simulator),
            "share": round(actor / simulator, 3),
        }
    return result


def memory(arguments):
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "footfall", "train", *arguments]
        usage = watch([*command, "--json", f"--run-dir={folder}/run"])
    return {
        "steps": json.loads(usage.stdout)["steps"],
        "peak_mb": usage.total_bytes // MB,
        "learner_mb": usage.own_bytes // MB,
        "largest_worker_mb": usage.child_bytes // MB,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("memory")
    rates = commands.add_parser("rate")
    rates.add_argument("preset", nargs="?", default="mt10")
    rates.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    rates.add_argument("--episodes", type=int, default=200)
    if sys.argv[1:2] == ["memory"]:
        print(json.dumps(memory(sys.argv[2:])))
    else:
        options = parser.parse_args()
        print(json.dumps(rate(options.preset, options.set, options.episodes)))


if __name__ == "__main__":
    main()
