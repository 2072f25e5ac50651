"""The data set: short episodes under each draw's true parameters, and the probes cut from them."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from importlib.metadata import version
from typing import Any

import mujoco
import numpy as np

from footfall.core.env_config import EnvConfig
from footfall.core.errors import RunError
from footfall.core.guidance import Guided
from footfall.core.identification_config import ProbeConfig
from footfall.core.model_file import Model
from footfall.core.wire import to_json, to_plain
from footfall.evaluator.identification.cache import Arrays
from footfall.evaluator.identification.cem import Array
from footfall.evaluator.identification.plant import Plant
from footfall.evaluator.identification.windows import Track

FORMAT = 1  # raise it when the same settings would give other episodes

Play = Callable[..., list[list[Guided]]]


def makings(
    model: Model, env: EnvConfig, sources: Mapping[str, str], plant: Plant, **settings: object
) -> dict[str, Any]:
    """All that the data set depends on. The plant's compiled body covers its files and meshes."""
    policy = hashlib.sha256(to_json([model.header.spaces, model.header.algorithm]))
    for name, weights in sorted(model.weights.items()):
        policy.update(name.encode() + weights.tobytes())
    body = np.zeros(mujoco.mj_sizeModel(plant.model), np.uint8)
    mujoco.mj_saveModel(plant.model, None, body)
    return {
        "format": FORMAT,
        "model": policy.hexdigest(),
        "env": to_plain(env),
        "sources": dict(sources),
        "body": hashlib.sha256(body.tobytes()).hexdigest(),
        "versions": {name: version(name) for name in ("footfall", "gymnasium", "mujoco", "numpy")},
        **to_plain(settings),
    }


def collect(play: Play, config: ProbeConfig, truths: Array, seeds: Sequence[int]) -> Arrays:
    trials = play(
        trial_episodes=config.count + config.held_out,
        keep=True,
        random_actions=config.actions == "random",
        past_termination=config.past_termination,
        most_steps=max(config.steps, config.episode_steps * (config.start == "past")),
    )
    arrays: Arrays = {"truths": truths, "seeds": np.array(seeds, np.int64)}
    for draw, episodes in enumerate(trials):
        for index, episode in enumerate(episodes):
            if (kept := episode.trajectory) is None or kept.states is None:
                raise RunError(f"a probe of the draw {seeds[draw]} failed: {episode.fault}")
            arrays[f"{draw}.{index}.states"] = kept.states
            arrays[f"{draw}.{index}.actions"] = kept.actions
    return arrays


def cut(
    arrays: Arrays, draw: int, config: ProbeConfig, plant: Plant, rng: np.random.Generator
) -> tuple[list[Track], list[Track]]:
    """A draw's probes, as noisy sensors give them: those to fit, and the held-out ones."""
    tracks = []
    for index in range(config.count + config.held_out):
        states, actions = (arrays[f"{draw}.{index}.{name}"] for name in ("states", "actions"))
        start = int(rng.integers(max(0, len(actions) - config.steps) + 1))
        noise = plant.noise(len(states), rng)
        tracks.append(Track.sensed(states, actions, noise).cut(start, config.steps))
    return tracks[: config.count], tracks[config.count :]
