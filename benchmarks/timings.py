"""Times each command and Python call, on small and large inputs, and prints a Markdown table.

    python benchmarks/timings.py [GROUP]... [--repeats N]

A command is timed from outside, from its launch to its exit. Models are untrained, with the
default networks; a zoo's entries share one model's file.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import psutil

import footfall
from footfall.core.deployment import ServiceConfig
from footfall.core.env_config import EnvConfig
from footfall.core.model_file import Model
from footfall.core.policy import Policy
from footfall.core.recipe import AlgorithmConfig
from footfall.core.records import Chunk, Label, Transitions
from footfall.core.reports import Process
from footfall.core.scores import Episode, Record, ZooEntry
from footfall.core.wire import encode_chunk, to_json
from footfall.evaluator.reasons import Result, in_words
from footfall.evaluator.scoring import score
from footfall.evaluator.zoo import Zoo, _Index
from footfall.learner import defaults
from footfall.learner.requests import Requests
from footfall.learner.training import Training
from footfall.services.learner_role import LearnerRole
from footfall.services.rpc.server import serve_rpc
from footfall.services.run_directory import RunDirectory
from footfall.services.settings.sources import Sources
from footfall.sims.task import describe

FOOTFALL = str(Path(sys.executable).with_name("footfall"))
SMALL, LARGE = "Hopper-v5", "Humanoid-v5"

# What is timed, on which input, and a call that gives its seconds.
Cases = Iterator[tuple[str, str, Callable[[], float]]]


def seconds_of(call: Callable[[], object], times: int = 1) -> float:
    start = time.perf_counter()
    for _ in range(times):
        call()
    return (time.perf_counter() - start) / times


def command(*arguments: object, program: str = FOOTFALL) -> Callable[[], float]:
    words = [program, *map(str, arguments)]
    return partial(seconds_of, partial(subprocess.run, words, check=True, capture_output=True))


def model_file(folder: Path, env_id: str) -> Path:
    env, path = EnvConfig(env_id), folder / f"{env_id}.safetensors"
    Model.of(Policy(describe([env]).spaces, AlgorithmConfig()), env).write(path)
    return path


def control(folder: Path) -> Cases:
    yield "`--help`", "", command("--help")
    idle = LearnerRole(Sources().config(), RunDirectory(folder), Requests()).status()
    for count in (1, 10_000):
        status = replace(idle, actors=tuple(Process(pid, "a-host") for pid in range(count)))
        (folder / "status.json").write_bytes(to_json(status))
        yield "`status`", f"{count:,} actors, directory", command("status", folder)
        run = SimpleNamespace(status=lambda s=status: s, scale=lambda _: None, stop=lambda: None)
        with serve_rpc(ServiceConfig(), run) as address:
            yield "`status`", f"{count:,} actors, gRPC", command("status", address)
            if count == 1:
                yield "`scale`", "gRPC", command("scale", address, 2)
                yield "`stop`", "gRPC", command("stop", address)


def zoo_entry(number: int, *, is_last: bool) -> ZooEntry:
    """Of a model that won its records in a duel, and lost them to the next."""
    returns = np.random.default_rng(number).normal(2500, 600, 10).tolist()
    episodes = [Episode(10**6 + i, r, r, int(r / 4), r < 2000) for i, r in enumerate(returns)]
    records: tuple[Record, ...] = ("shaping_reward", "env_reward", "fall_rate")
    won = in_words(dict.fromkeys(records, Result(True, "duel", f"{number - 1:06d}", 6)))
    return ZooEntry(
        **vars(score(episodes)),
        id=f"{number:06d}",
        stage=0,
        steps=5000 * number,
        updates=600 * number,
        seconds=number * 10 / 7,
        records=records if is_last else (),
        origin="run 3a3b86e3",
        why=won if is_last else f"{won}; lost {', '.join(records)} to {number + 1:06d}",
    )


def zoo(folder: Path) -> Cases:
    model, shelf = model_file(folder, SMALL), Zoo(folder)
    shelf.folder.mkdir()
    for count in (10, 1000, 10_000):
        entries = tuple(zoo_entry(number, is_last=number == count - 1) for number in range(count))
        (shelf.folder / "index.json").write_bytes(to_json(_Index("", entries)))
        shelf.file(entries[-1].id).hardlink_to(model)
        with serve_rpc(ServiceConfig(), zoo=shelf) as address:
            for way, run in {"directory": folder, "gRPC": address}.items():
                given = f"{count:,} models, {way}"
                yield "`zoo list`", given, command("zoo", "list", run)
                yield (
                    "`zoo fetch`",
                    given,
                    command("zoo", "fetch", run, "--force", "--out", folder / "out"),
                )


def python(folder: Path) -> Cases:
    script = partial(command, "-c", program=sys.executable)
    yield "`import footfall`", "new process", script("import footfall")
    for env_id in (SMALL, LARGE):
        path = model_file(folder, env_id)
        if env_id == SMALL:
            yield (
                "`make`",
                f"{env_id}, new process",
                script(f"import footfall as f; f.make('{env_id}')"),
            )
            yield (
                "`load`",
                f"{env_id}, new process",
                script(f"import footfall as f; f.load('{path}')"),
            )
        yield "`load`", f"{env_id}, again", partial(seconds_of, partial(footfall.load, path), 10)
        act = partial(footfall.load(path).act, footfall.make(env_id).reset(seed=0)[0])
        yield "`act`", env_id, partial(seconds_of, act, 1000)


def evaluate(folder: Path) -> Cases:
    path = model_file(folder, "HalfCheetah-v5")
    for count in (1, 100):
        given = f"HalfCheetah-v5, {count} × 1,000 steps"
        yield "`evaluate`", given, command("evaluate", path, "--episodes", count)


def checkpoint(folder: Path) -> Cases:
    for env_id, rows in ((SMALL, 1_000_000), (LARGE, 250_000)):
        config = Sources(None, ({"env": env_id, "learner.replay_capacity": rows},)).config()
        task, run_dir = describe(config.stage_envs), folder / env_id
        run_dir.mkdir()
        reopen = partial(Training, defaults.fit(config, task), "run", task.spaces, run_dir)
        training, random = reopen(), np.random.default_rng(0).random
        seen = random((1000, task.spaces.observation_size), np.float32)
        done = random((1000, task.spaces.action_size), np.float32)
        steps = Transitions(
            np.arange(1000) % 16, seen, done, seen[:, 0].copy(), seen, seen[:, 0] > 1
        )
        for sequence in range(rows // len(steps)):
            training.take_in([encode_chunk(Chunk(Label("run", "life", sequence, 0, 0, 0), steps))])
        training.save()

        def save(training: Training = training) -> float:
            training.update(0)
            assert training.newest.updates < training.updates, "there would be nothing to write"
            return seconds_of(training.save)

        given = f"{env_id}, a full replay of {rows:,}"
        yield "a checkpoint", given, save
        yield "resuming from it", given, partial(seconds_of, reopen)


def train(folder: Path) -> Cases:
    def until_first_update() -> float:
        """The status is written twice a second, so this counts back at the learner's pace."""
        run_dir, began, seen = Path(tempfile.mkdtemp(dir=folder)), time.time(), {}
        words = [FOOTFALL, "train", "--env", SMALL, "--run-dir", run_dir]
        with psutil.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
            while len(seen) < 2:
                assert process.poll() is None, "the run has failed"
                time.sleep(0.1)
                if (file := run_dir / "status.json").exists():
                    status = json.loads(file.read_bytes())
                    seen |= {status["updates"]: status["time"]} if status["updates"] else {}
            family = process.children(recursive=True)
            process.kill()
        psutil.wait_procs(family, 5)
        return statistics.linear_regression(list(seen), list(seen.values())).intercept - began

    yield "`train`", f"{SMALL}, until the first update", until_first_update


GROUPS = {group.__name__: group for group in (control, zoo, python, evaluate, checkpoint, train)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=", ".join(GROUPS))
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    if unknown := set(options.groups) - set(GROUPS):
        parser.error(f"there is no group {unknown.pop()}")
    print("| What | Input | Median, s | Range |\n|---|---|---|---|")
    for name in options.groups or GROUPS:
        with tempfile.TemporaryDirectory() as folder:
            for what, given, measure in GROUPS[name](Path(folder)):
                times = [measure() for _ in range(options.repeats)]
                median, low, high = (f"{f(times):.3g}" for f in (statistics.median, min, max))
                print(f"| {what} | {given} | {median} | {low} to {high} |", flush=True)


if __name__ == "__main__":
    main()
