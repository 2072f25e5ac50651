"""Reads Gymnasium's spaces into the form that is stored with a model."""

from collections.abc import Iterator
from typing import Any

import gymnasium as gym
import numpy as np

from footfall.core.errors import InputError
from footfall.core.spaces import Field, Spaces, image_layout


def plain_spaces(
    env: gym.Env[Any, Any], tasks: tuple[str, ...] = (), holder: gym.Space[Any] | None = None
) -> Spaces:
    """`holder` ends in the one-hot of `tasks`. They count only if no wrapper has replaced it."""
    actions = env.action_space
    low, high = _action_bounds(actions)
    parts = list(_fields(env.observation_space, ()))
    parts.sort(key=lambda part: (part[0].image, part[1] is holder))
    return Spaces(
        tuple(field for field, _ in parts),
        tuple(np.ravel(low).astype(float).tolist()),
        tuple(np.ravel(high).astype(float).tolist()),
        np.shape(low),
        str(actions.dtype),
        tasks if any(space is holder for _, space in parts) else (),
    )


def _action_bounds(actions: gym.Space[Any]) -> tuple[Any, Any]:
    match actions:
        case gym.spaces.Discrete():
            return actions.start, int(actions.start) + int(actions.n) - 1
        case gym.spaces.MultiDiscrete():
            return actions.start, np.add(actions.start, actions.nvec) - 1
        case gym.spaces.MultiBinary():
            return np.zeros(actions.shape), np.ones(actions.shape)
        case gym.spaces.Box() if actions.dtype in (np.float32, np.float64):
            if actions.is_bounded():
                return actions.low, actions.high
            raise InputError(
                f"the env's action bounds must be finite, and are {_one_line(actions)}"
            )
    raise InputError(
        "actions must be a Box of floats, Discrete, MultiDiscrete or MultiBinary, and the env's "
        f"are {_one_line(actions)}: convert them with a wrapper in env.wrappers"
    )


def _fields(
    space: gym.Space[Any], path: tuple[str | int, ...]
) -> Iterator[tuple[Field, gym.Space[Any]]]:
    match space:
        case gym.spaces.Box() if space.dtype == np.uint8 and space.high.min(initial=255) == 255:
            shape = tuple(map(int, space.shape))
            yield Field(path, shape, image=image_layout(shape) is not None), space
        case gym.spaces.Box() | gym.spaces.MultiBinary() | gym.spaces.MultiDiscrete():
            yield Field(path, tuple(map(int, space.shape))), space
        case gym.spaces.Discrete():
            yield Field(path, (int(space.n),), one_hot_from=int(space.start)), space
        case gym.spaces.Dict():
            for key, part in space.items():
                yield from _fields(part, (*path, key))
        case gym.spaces.Tuple():
            for index, part in enumerate(space):
                yield from _fields(part, (*path, index))
        case _:
            raise InputError(f"{Field(path, ()).name} is a {type(space).__name__}, not a Box")


def _one_line(space: gym.Space[Any]) -> str:
    return " ".join(str(space).split())
