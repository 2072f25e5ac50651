"""What the OpenSim envs add to the integrator's time, and whether their memory stays flat.

python benchmarks/opensim_env.py time [--seconds S] [--model MODEL]
python benchmarks/opensim_env.py memory [--resets N]
"""

import argparse
import json
import time
from pathlib import Path
from typing import Any

import gymnasium
import psutil

from footfall.core.model_file import Model
from footfall.sims.registry import register

CASES: dict[str, dict[str, Any]] = {
    "footfall/Prosthetics-v0": {"shaping": "round_2"},
    "footfall/LearnToMove-v0": {"shaping": "tracking"},
}


def time_steps(env: gymnasium.Env[Any, Any], seconds: float, act: Any = None) -> dict[str, float]:
    """CPU time in `step` and `reset`, and the part of it outside `Manager.integrate`.

    That part includes one evaluation of the dynamics a frame, which the integrator reuses.
    """
    simulator = env.get_wrapper_attr("simulator")
    integrate, realise = simulator._integrate, simulator.model.realizeAcceleration
    spent = {"integrator": 0.0, "dynamics": 0.0, "step": 0.0, "reset": 0.0}

    def timed(part: str, call: Any, *arguments: Any) -> Any:
        start = time.thread_time()
        result = call(*arguments)
        spent[part] += time.thread_time() - start
        return result

    simulator._integrate = lambda end: timed("integrator", integrate, end)
    simulator.model.realizeAcceleration = lambda state: timed("dynamics", realise, state)
    env.action_space.seed(0)
    observation, _ = env.reset(seed=0)
    steps = frames = 0
    while spent["step"] < seconds:
        action = act(observation) if act else env.action_space.sample()
        observation, _, terminated, truncated, info = timed("step", env.step, action)
        steps, frames = steps + 1, frames + info["frame_count"]
        if terminated or truncated:
            observation, _ = timed("reset", env.reset)
    outside = spent["step"] - spent["integrator"]
    return {
        "steps": steps,
        "ms_a_frame": 1e3 * spent["step"] / frames,
        "ms_a_step_outside": 1e3 * outside / steps,
        "percent_outside": 100 * outside / spent["step"],
        "percent_in_dynamics": 100 * spent["dynamics"] / spent["step"],
        "percent_outside_with_resets": (
            100 * (outside + spent["reset"]) / (spent["step"] + spent["reset"])
        ),
    }


def watch_memory(env_id: str, resets: int) -> dict[int, float]:
    """Resident MB after each quarter of the resets, with one frame between resets."""
    env = gymnasium.make(env_id, frame_skip=1, **CASES[env_id])
    megabytes = {}
    for count in range(1, resets + 1):
        env.reset(seed=count)
        env.step(env.action_space.sample())
        if count == 10 or count % max(resets // 4, 1) == 0:
            megabytes[count] = psutil.Process().memory_info().rss / 2**20
    return megabytes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("what", choices=("time", "memory"))
    parser.add_argument("--seconds", type=float, default=15, help="of stepping, for each env")
    parser.add_argument("--model", type=Path, help="act with this model, on its env; else randomly")
    parser.add_argument("--resets", type=int, default=1000)
    arguments = parser.parse_args()
    register()
    results: dict[str, dict[Any, float]]
    if arguments.what == "memory":
        results = {env_id: watch_memory(env_id, arguments.resets) for env_id in CASES}
    elif arguments.model:
        model = Model.read(arguments.model)
        env = gymnasium.make(model.header.env.id, **model.header.env.kwargs)
        results = {model.header.env.id: time_steps(env, arguments.seconds, model.policy().act)}
    else:
        results = {
            env_id: time_steps(gymnasium.make(env_id, **kwargs), arguments.seconds)
            for env_id, kwargs in CASES.items()
        }
    for env_id, figures in results.items():
        print(env_id, json.dumps({name: round(value, 2) for name, value in figures.items()}))


if __name__ == "__main__":
    main()
