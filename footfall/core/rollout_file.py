"""A saved rollout is its model's file, with each episode's arrays and a second header."""

import json
from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
import safetensors

from footfall.core.errors import InputError
from footfall.core.model_file import MAX_MODEL_BYTES, Model
from footfall.core.rollouts import Trajectory
from footfall.core.spaces import Spaces

ROLLOUT_FORMAT = 1
_HEADER = "rollout"
_ARRAYS = tuple(each.name for each in fields(Trajectory) if each.name != "reset_seed")


def encode_rollout(model: Model, episodes: Mapping[int, Trajectory]) -> bytes:
    """`episodes` are by seed, and the model's header names the env that they were played in."""
    tensors = {
        f"{_HEADER}.{index}.{name}": np.ascontiguousarray(array)
        for index, episode in enumerate(episodes.values())
        for name in _ARRAYS
        if (array := getattr(episode, name)) is not None
    }
    if sum(each.nbytes for each in (*tensors.values(), *model.weights.values())) > MAX_MODEL_BYTES:
        raise InputError("a saved rollout holds 2 GiB at most: ask for fewer episodes or steps")
    seeds = [{"seed": seed, "reset_seed": each.reset_seed} for seed, each in episodes.items()]
    header = {"format": ROLLOUT_FORMAT, "episodes": seeds}
    return model.encode(tensors, **{_HEADER: json.dumps(header)})


def is_rollout(path: Path) -> bool:
    try:
        with safetensors.safe_open(path, "numpy") as file:
            return _HEADER in (file.metadata() or {})
    except (OSError, safetensors.SafetensorError):
        return False


def read_rollout(path: Path) -> dict[int, Trajectory]:
    """The episodes, by seed."""
    spaces = Model.read(path).header.spaces  # which checks the whole file's checksum
    with safetensors.safe_open(path, "numpy") as file:
        if _HEADER not in (metadata := file.metadata()):
            raise InputError(f"{path} is a model, and no saved rollout")
        try:
            header, names = json.loads(metadata[_HEADER]), set(file.keys())
            if header["format"] > ROLLOUT_FORMAT:
                raise InputError(f"{path} has rollout format {header['format']}: upgrade footfall")
            episodes = {}
            for index, seeds in enumerate(header["episodes"]):
                keys = {name: f"{_HEADER}.{index}.{name}" for name in _ARRAYS}
                arrays: dict[str, Any] = {
                    n: file.get_tensor(k) for n, k in keys.items() if k in names
                }
                episodes[int(seeds["seed"])] = Trajectory(int(seeds["reset_seed"]), **arrays)
            if min(episodes) < 0 or not (
                all(_is_whole(each, spaces) for each in episodes.values())
            ):
                raise ValueError
        except InputError:
            raise
        except (KeyError, TypeError, ValueError, OverflowError, RecursionError) as error:
            raise InputError(f"{path} is a damaged rollout") from error
    return episodes


def seeds_in_words(episodes: Mapping[int, Trajectory]) -> str:
    return ", ".join(map(str, list(episodes)[:20])) + ", …" * (len(episodes) > 20)


def _is_whole(episode: Trajectory, spaces: Spaces) -> bool:
    steps = len(episode.actions)
    by_step = episode.env_rewards, episode.shaping_rewards, episode.terminated
    by_state = episode.observations, episode.pixels, episode.positions, episode.states
    return (
        steps > 0
        and episode.actions.shape[1:] == spaces.action_shape
        and bool(np.isfinite(episode.actions).all())
        and all(each.shape == (steps,) for each in by_step)
        and all(each is None or (each.ndim, len(each)) == (2, steps + 1) for each in by_state)
    )
