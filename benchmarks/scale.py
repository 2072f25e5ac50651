"""Whole runs on a simulator that sleeps 0.15 s a step, against linear scaling.

    python benchmarks/scale.py 1x1 1x256 8x32

`8x32` is 8 actors with 32 simulators each, on a thread each. Steps are counted where the learner
has taken them in. It makes one update for 100 steps, so that it is never the limit.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
import psutil

STEP_SECONDS = 0.15
MEAN_EPISODE_STEPS = 100
SETTLING_SECONDS = 4.0


class Sleeper(gym.Env):
    observation_space = gym.spaces.Box(0, 1, (160,))
    action_space = gym.spaces.Box(0, 1, (19,))

    def __init__(self, marks: str) -> None:
        self._marks = Path(marks)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        (self._marks / str(os.getpid())).touch()
        return self.np_random.random(160, np.float32), {}

    def step(self, action):
        time.sleep(STEP_SECONDS)
        values = self.np_random.random(161, np.float32)
        return values[1:], float(action[0]), values[0] < 1 / MEAN_EPISODE_STEPS, False, {}


gym.register("Sleeper-v0", Sleeper)


def statuses(run: psutil.Popen, folder: Path) -> Iterator[dict[str, Any]]:
    while run.poll() is None:
        if (file := folder / "run/status.json").exists():
            yield json.loads(file.read_bytes())
        time.sleep(0.25)
    sys.exit((folder / "log").read_text())


def cpu_seconds(run: psutil.Popen, actors: set[int]) -> Counter[str]:
    spent: Counter[str] = Counter()
    for process in (run, *run.children(recursive=True)):
        kinds = {
            "learner": process == run,
            "actors": process.pid in actors,
            "hub": "HubActor" in "".join(process.cmdline()[:1]),
        }
        spent[next(filter(kinds.get, kinds), "rest")] += sum(process.cpu_times()[:2])
    return spent


def measure(run: psutil.Popen, folder: Path, actors: int, envs: int, seconds: float) -> dict:
    began = time.time()
    for status in statuses(run, folder):
        pids = {actor["pid"] for actor in status["actors"]}
        if len(pids) == actors and all((folder / str(pid)).exists() for pid in pids):
            break
    figures = {"simulators": actors * envs, "actors": actors, "up_s": round(time.time() - began)}
    time.sleep(SETTLING_SECONDS)
    began, before, steps = time.time(), cpu_seconds(run, pids), {}
    for status in statuses(run, folder):
        steps[status["time"]] = status["steps"]
        if time.time() - began > seconds:
            break
    spent, elapsed = cpu_seconds(run, pids) - before, time.time() - began
    rate = statistics.linear_regression(list(steps), list(steps.values())).slope
    memory = {each.pid: each.memory_full_info() for each in (run, *run.children(recursive=True))}
    return figures | {
        "steps_per_s": round(rate, 2),
        "of_linear": round(rate * STEP_SECONDS / (actors * envs), 3),
        "faults_and_restarts": status["faults"] + status["restarts"],
        "cores": {kind: round(value / elapsed, 3) for kind, value in spent.items()},
        "actor_own_mb": round(statistics.fmean(memory[pid].uss for pid in pids) / 1e6),
        "actor_resident_mb": round(statistics.fmean(memory[pid].rss for pid in pids) / 1e6),
        "all_mb": round(sum(each.pss for each in memory.values()) / 1e6),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("layouts", nargs="+", metavar="ACTORSxENVS")
    parser.add_argument("--seconds", type=float, default=12)
    parser.add_argument("--threads", type=int, help="in each actor; default: one for each env")
    options = parser.parse_args()
    for layout in options.layouts:
        actors, envs = map(int, layout.split("x"))
        with tempfile.TemporaryDirectory() as name, Path(name, "log").open("w") as log:
            settings = {
                "env": {"id": "scale:Sleeper-v0", "kwargs": {"marks": name}},
                "actors": {"count": actors, "envs": envs, "threads": options.threads or envs},
                "learner": {"updates_per_step": 0.01, "warmup_steps": 1},
                "run_dir": f"{name}/run",
            }
            command = [sys.executable, "-m", "footfall", "train"]
            command += [f"--set={key}={json.dumps(value)}" for key, value in settings.items()]
            here = Path(__file__).parent
            with psutil.Popen(command, cwd=here, stdout=subprocess.DEVNULL, stderr=log) as run:
                try:
                    figures = measure(run, Path(name), actors, envs, options.seconds)
                    print(json.dumps(figures), flush=True)
                finally:
                    if run.poll() is None:
                        family = run.children(recursive=True)
                        run.kill()
                        psutil.wait_procs(family, 5)


if __name__ == "__main__":
    main()
