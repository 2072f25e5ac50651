"""What a te-ppo model has learned on footfall/FourGoals-v0.

    footfall train --env footfall/FourGoals-v0 --algo te-ppo --steps 30000 --run-dir goals
    footfall zoo fetch goals --id last --out goals.safetensors
    python benchmarks/task_embedding.py goals.safetensors [--episodes 50]

Episodes are counted for each task, and for each pair of neighbouring goals.
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np

import footfall
from footfall.core.latents import latent_noise
from footfall.core.policy import Policy

ENV = "footfall/FourGoals-v0"
ARRIVAL = 10  # the steps that a goal is away


@dataclass(frozen=True)
class Course:
    """The worst of the episodes at the latent halfway between two neighbours'.

    Angles are in degrees off the line between their goals, which themselves lie 45° off.
    """

    heading: float  # after `ARRIVAL` steps
    distance: float  # from the start by then; a goal's is 1
    ending: float


@dataclass(frozen=True)
class Figures:
    success: dict[str, float]  # by task, at its mean latent
    recovered: float  # the share of windows that give their task, under drawn latents and actions
    between: dict[tuple[str, str], Course]


def play(env: Any, seed: int, act: Callable[[Any], Any]) -> tuple[list[Any], bool]:
    """An episode's observations, and whether it succeeded at any step."""
    observations, success, ended = [env.reset(seed=seed)[0]], False, False
    while not ended:
        observation, _, terminated, truncated, info = env.step(act(observations[-1]))
        observations.append(observation)
        success, ended = success or info["success"], terminated or truncated
    return observations, success


def drawn(policy: Policy, seed: int, rng: np.random.Generator, observation: Any) -> Any:
    noise = latent_noise(policy.config, "benchmark", [seed])
    return policy.sample(observation[None], [rng], noise)[0]


def measure(policy: Policy, episodes: int) -> Figures:
    env, tasks, rng = footfall.make(ENV), policy.spaces.tasks, np.random.default_rng(0)
    goals, success, right, between = {}, {}, [], {}
    for place, task in enumerate(tasks):
        seeds = range(place, episodes * len(tasks), len(tasks))
        success[task] = float(np.mean([play(env, seed, policy.act)[1] for seed in seeds]))
        goals[task] = complex(*env.unwrapped.goal)
        for seed in seeds:
            seen, _ = play(env, seed, partial(drawn, policy, seed, rng))
            right += [policy.infer(seen[:end]) == task for end in range(2, len(seen) + 1)]
    for pair in combinations(tasks, 2):
        if middle := sum(goals[task] for task in pair):  # opposite goals have no heading between
            act = policy.between(*pair).act
            paths = np.array([play(env, seed, act)[0] for seed in range(episodes)])[..., :2] @ [
                1,
                1j,
            ]
            off = np.abs(np.angle(paths / middle, deg=True)).max(0)
            between[pair] = Course(off[ARRIVAL], abs(paths[:, ARRIVAL]).min(), off[-1])
    return Figures(success, float(np.mean(right)), between)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model")
    parser.add_argument("--episodes", type=int, default=50)
    options = parser.parse_args()
    figures = measure(footfall.load(options.model), options.episodes)
    print("success:", ", ".join(f"{task} {rate:.0%}" for task, rate in figures.success.items()))
    print(f"task recovered from {figures.recovered:.1%} of windows")
    for (first, second), course in figures.between.items():
        print(
            f"between {first} and {second}, whose goals lie 45° off the middle: heads "
            f"{course.heading:.0f}° off, {course.distance:.2f} out; ends {course.ending:.0f}° off"
        )


if __name__ == "__main__":
    main()
