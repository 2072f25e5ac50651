"""Describes a simulator to those who never build it."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from typing import Any

import gymnasium as gym
import numpy as np

from footfall.core.env_config import EnvConfig
from footfall.core.errors import InputError
from footfall.core.reports import Task
from footfall.core.spaces import Field, Spaces, image_layout
from footfall.sims import mujoco_warnings
from footfall.sims.factory import Env, make
from footfall.sims.sources import body_sources, code_sources


def describe(envs: Sequence[EnvConfig], *, with_script: bool = False) -> Task:
    """Builds each env once. One policy serves them all, so their spaces must agree.

    `with_script` is for the user's own process: workers hold a copy of that code, which no edit
    reaches.
    """
    mujoco_warnings.listen()
    found: list[Spaces] = []
    sources: dict[str, str] = {}
    for config in {repr(config): config for config in envs}.values():
        with closing(make(config)) as env:
            found.append(spaces_of(env))
            sources |= code_sources(config, env, with_script=with_script)
            sources |= body_sources(config, env)
        if difference := found[0].difference(found[-1]):
            raise InputError(f"stages and evaluation must share the env's spaces: {difference}")
    return Task(found[0], tuple(envs), sources)


def spaces_of(env: Env) -> Spaces:
    actions = env.action_space
    low, high = _action_bounds(actions)
    return Spaces(
        tuple(sorted(_fields(env.observation_space, ()), key=lambda field: field.image)),
        tuple(np.ravel(low).astype(float).tolist()),
        tuple(np.ravel(high).astype(float).tolist()),
        np.shape(low),
        str(actions.dtype),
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


def _fields(space: gym.Space[Any], path: tuple[str | int, ...]) -> Iterator[Field]:
    match space:
        case gym.spaces.Box() if space.dtype == np.uint8 and space.high.min(initial=255) == 255:
            shape = tuple(map(int, space.shape))
            yield Field(path, shape, image=image_layout(shape) is not None)
        case gym.spaces.Box() | gym.spaces.MultiBinary() | gym.spaces.MultiDiscrete():
            yield Field(path, tuple(map(int, space.shape)))
        case gym.spaces.Discrete():
            yield Field(path, (int(space.n),), one_hot_from=int(space.start))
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
