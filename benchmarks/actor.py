"""The share of a real actor's wall time that goes to its simulator, in a run that never pauses it.

    python benchmarks/actor.py --env Hopper-v5
    python benchmarks/actor.py examples/finetune_walker.yaml

Arguments go to `footfall train`. For OpenSim the simulator is the integrator alone; for any other
env it is `step` and `reset`. The rest is policy, features, rewards, checks and transport.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import gymnasium

SECONDS = 40
SKIPPED_SECONDS = 8  # of start-up and warm-up
spent = {"inside": 0.0, "steps": 0, "began": 0.0, "written": 0.0}  # by all the actor's envs


def timed(call):
    def timed_call(*arguments, **options):
        start = time.perf_counter()
        result = call(*arguments, **options)
        spent["inside"] += time.perf_counter() - start
        return result

    return timed_call


class Stopwatch(gymnasium.Wrapper):
    def __init__(self, env, log):
        super().__init__(env)
        self._log = Path(log)
        if simulator := getattr(env.unwrapped, "simulator", None):
            simulator._integrate = timed(simulator._integrate)
        else:
            env.step, env.reset = timed(env.step), timed(env.reset)

    def step(self, action):
        now = time.perf_counter()
        spent["began"] = spent["began"] or now
        if now - spent["written"] > 1 and now - spent["began"] > SKIPPED_SECONDS:
            spent["written"] = now
            with self._log.open("a") as file:
                print(now, spent["inside"], spent["steps"], file=file)
        spent["steps"] += 1
        return self.env.step(action)


def main():
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "times")
        opensim = any(argument.endswith(".yaml") for argument in sys.argv[1:])
        settings = {
            "env.wrappers": [{"name": "actor:Stopwatch", "kwargs": {"log": str(log)}}],
            "evaluation": {"env": {"wrappers": [], "time_limit": 1}, "episodes": 1},
            # Enough updates that the weights keep changing, and too few to hold the actor back.
            "learner": {"warmup_steps": 10, "updates_per_step": 0.5 if opensim else 0.005},
        }
        command = [sys.executable, "-m", "footfall", "train", *sys.argv[1:], "--actors=1"]
        command += [f"--minutes={SECONDS / 60}", f"--run-dir={folder}/run"]
        command += [f"--set={key}={json.dumps(value)}" for key, value in settings.items()]
        environment = os.environ | {"PYTHONPATH": str(Path(__file__).parent)}
        subprocess.run(command, env=environment, check=True, stdout=sys.stderr)
        first, *_, last = (map(float, line.split()) for line in log.read_text().splitlines())
    wall, inside, steps = (end - start for start, end in zip(first, last, strict=True))
    print(json.dumps({"steps_per_s": round(steps / wall, 1), "simulator": round(inside / wall, 4)}))


if __name__ == "__main__":
    main()
