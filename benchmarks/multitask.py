"""A multi-task actor's step rate beside bare Meta-World's, and a run's peak memory.

    python benchmarks/multitask.py rate mt10
    python benchmarks/multitask.py memory mt10 --minutes 5

`rate` alternates a second of the real collector with Meta-World's own envs, which play the
collector's episodes with the same tasks and actions: side by side, as Meta-World's vector envs do,
and one at a time, which suits the processor's caches. The collector explores with the preset's
network, loads new weights five times a second and encodes its chunks, for a hub in the same
process. `memory` gives its other arguments to `footfall train`.
"""

import argparse
import json
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import contextmanager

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

    def one_at_a_time(self, episodes):
        for episode in episodes:
            self.side_by_side([episode])

    def side_by_side(self, episodes):
        """Episodes are (task, actions). A task has one env, so its second one waits."""
        while episodes:
            now = {task: index for index, (task, _) in enumerate(episodes)}
            envs = [self.envs[task] for task in now]
            for env in envs:
                env.reset()
            for actions in zip(*(episodes[index][1] for index in now.values()), strict=True):
                for env, action in zip(envs, actions, strict=True):
                    env.step(action)
            episodes = [each for index, each in enumerate(episodes) if index not in now.values()]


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
    ways, played = ("side_by_side", "one_at_a_time"), defaultdict(list)
    clocks = {name: Clock() for name in ("actor", *ways)}
    length = config.env.time_limit or EPISODE_STEPS
    warm_up = len(spaces.tasks)  # episodes in which the envs are built
    while clocks[ways[0]].steps < episodes * length:
        actor, ended = Clock() if warm_up > 0 else clocks["actor"], []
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
                    ended.append((index, played.pop(episode)))
        for way in () if warm_up > 0 else ways:
            with clocks[way].running():
                getattr(bare, way)(ended)
            clocks[way].steps += length * len(ended)
        warm_up -= len(ended)
    result = {"collector_mb": (psutil.Process().memory_info().rss - before) // MB}
    for kind in "wall", "cpu":
        rates = {name: clock.steps / getattr(clock, kind) for name, clock in clocks.items()}
        result[kind] = {
            "steps_per_s": {name: round(each) for name, each in rates.items()},
            "share": {way: round(rates["actor"] / rates[way], 3) for way in ways},
        }
    return result


def memory(arguments):
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "footfall", "train", f"--run-dir={folder}/run"]
        usage = watch([*command, *arguments, "--json"])
    return {
        "steps": json.loads(usage.stdout)["steps"],
        "seconds": round(usage.seconds),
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
