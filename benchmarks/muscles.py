"""Compares correlated exploration and mirroring with plain SAC on MyoSuite's leg walk.

    python benchmarks/muscles.py > results.jsonl
    python benchmarks/muscles.py --table results.jsonl

Steps and updates alternate in one process, so every form gets the same number of each. A row of a
curve is the steps, the mean training return, and the return and length of the best actions.
"""

import argparse
import json
import time
from dataclasses import replace
from itertools import repeat
from pathlib import Path

import numpy as np
import torch

from footfall.actors.stepping import Stepper, random_actions, random_seeds
from footfall.core.config import Config, LearnerConfig
from footfall.core.env_config import EnvConfig
from footfall.core.exploration import Explorer
from footfall.core.recipe import AlgorithmConfig, ExplorationConfig
from footfall.core.records import Chunk, Label, Transitions
from footfall.learner import algorithms
from footfall.learner.algorithms.cpu import tuned_for_updates
from footfall.learner.replaying import Replaying
from footfall.sims.task import describe

ENV = EnvConfig(id="myoLegWalk-v0")
FORMS = ("plain", "correlated", "mirrored")
CORRELATION = 0.8
ENVS, CHUNK_STEPS, SCORE_EVERY, SCORES = 4, 200, 2000, 10
RATIO, WARMUP_STEPS, HEAD_START = 0.25, 2000, 600


def play(stepper, policy):
    while not (ended := stepper.step(policy.decide, repeat(0))[1]):
        pass
    return round(ended[0].env_reward, 1), ended[0].length


def trial(form, seed, steps):
    began = time.process_time()
    spaces = describe([replace(ENV, mirror=form == "mirrored")]).spaces
    exploration = ExplorationConfig(correlation=CORRELATION if form == "correlated" else 0)
    config = Config(
        env=ENV,
        seed=seed,
        algorithm=AlgorithmConfig(exploration=exploration).fitted(spaces),
        learner=LearnerConfig(
            replay_capacity=steps,
            updates_per_step=RATIO,
            warmup_steps=WARMUP_STEPS,
            head_start=HEAD_START,
        ),
    )
    algorithm = algorithms.build(config.algorithm, spaces, torch.device("cpu"), seed)
    feed = Replaying(algorithm, config)
    feed.begin(0)
    rng = np.random.default_rng(seed)
    seeds, explorer = random_seeds(rng), Explorer(algorithm.policy, ENVS, seed, 0)
    stepper, referee = Stepper(ENV, spaces, ENVS), Stepper(ENV, spaces, 1)
    updates, returns, curve = 0, [], []
    for chunk in range(steps // CHUNK_STEPS):
        decide = random_actions(spaces, rng) if updates <= HEAD_START else explorer.decide
        parts = []
        for _ in range(CHUNK_STEPS // ENVS):
            transitions, ended = stepper.step(decide, seeds, explorer.begin_episode)
            parts.append(transitions)
            returns += [episode.env_reward for episode in ended]
        joined = Transitions.join(parts)
        algorithm.policy.observe(torch.from_numpy(joined.observation))
        feed.add(Chunk(Label("", "", chunk, 0, 0, updates), joined), earns=True)
        updates += sum(1 for _ in feed.updates(updates, CHUNK_STEPS))
        if (done := (chunk + 1) * CHUNK_STEPS) % SCORE_EVERY == 0:
            training = round(float(np.mean(returns)), 1) if returns else None
            curve.append([done, training, *play(referee, algorithm.averaged_policy())])
            returns = []
    stepper.close()
    referee.close()
    seconds = round(time.process_time() - began)
    return {"form": form, "seed": seed, "updates": updates, "cpu_s": seconds, "curve": curve}


def table(file, steps):
    """Means over the last scores up to `steps`."""
    results = [json.loads(line) for line in file.read_text().splitlines()]
    print("| Form | Return, for each seed | Mean | Last score | Length | Training return |")
    print("|---|---|---|---|---|---|")
    for form in FORMS:
        curves = [
            [row for row in r["curve"] if row[0] <= steps] for r in results if r["form"] == form
        ]
        if curves:
            last = np.array([curve[-SCORES:] for curve in curves], float)
            _, training, score, length = last.mean((0, 1))
            seeds = ", ".join(f"{each:.0f}" for each in last[..., 2].mean(1))
            figures = score, last[:, -1, 2].mean(), length, training
            print(f"| {form} | {seeds} |", *(f"{each:.0f} |" for each in figures))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=50_000)
    parser.add_argument("--table", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--forms", choices=FORMS, nargs="+", default=FORMS)
    options = parser.parse_args()
    if options.table:
        table(options.table, options.steps)
        return
    with tuned_for_updates(1):
        for seed in options.seeds:
            for form in options.forms:
                print(json.dumps(trial(form, seed, options.steps)), flush=True)


if __name__ == "__main__":
    main()
