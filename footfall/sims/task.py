"""Describes a simulator to those who never build it."""

import hashlib
import os
import sys
import sysconfig
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from footfall.core.config import EnvConfig
from footfall.core.errors import InputError
from footfall.core.reports import Task
from footfall.core.spaces import Field, Spaces
from footfall.sims.factory import Env, find_code, make

BODY_SUFFIXES = (".xml", ".mjcf", ".mjb", ".osim", ".urdf", ".sdf")


def describe(envs: Sequence[EnvConfig]) -> Task:
    """Builds each env once. One policy serves them all, so their spaces must agree."""
    found: list[Spaces] = []
    sources: dict[str, str] = {}
    for config in {repr(config): config for config in envs}.values():
        with closing(make(config)) as env:
            found.append(spaces_of(env))
            for name, path in _users_files(config, env):
                sources[name] = hashlib.sha256(path.read_bytes()).hexdigest()
        if difference := found[0].difference(found[-1]):
            raise InputError(f"stages and evaluation must share the env's spaces: {difference}")
    return Task(found[0], tuple(envs), sources)


def spaces_of(env: Env) -> Spaces:
    actions = env.action_space
    if not isinstance(actions, gym.spaces.Box) or actions.dtype not in (np.float32, np.float64):
        raise InputError(f"SAC, TD3 and DDPG need continuous actions, and the env's are {actions}")
    if not actions.is_bounded():
        raise InputError(f"the env's action bounds must be finite, and are {_one_line(actions)}")
    return Spaces(
        tuple(_fields(env.observation_space, ())),
        tuple(actions.low.ravel().tolist()),
        tuple(actions.high.ravel().tolist()),
        tuple(actions.shape),
        str(actions.dtype),
    )


def _fields(space: gym.Space[Any], path: tuple[str | int, ...]) -> Iterator[Field]:
    match space:
        case gym.spaces.Box() | gym.spaces.MultiBinary():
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


def _users_files(config: EnvConfig, env: Env) -> Iterator[tuple[str, Path]]:
    """The code and model files behind the env. Installed ones change only with the env's id."""
    code = [*type(env.unwrapped).__mro__, *(find_code(each.name) for each in config.wrappers)]
    if config.shaping:
        code.append(find_code(config.shaping))
    modules = {getattr(each, "__module__", "") for each in code} | {config.id.rpartition(":")[0]}
    files = {
        f"the module {name}": getattr(sys.modules.get(name), "__file__", None)
        for name in modules
        # A script's own text changes with each call of `train`, and workers cannot see it.
        if name.partition(".")[0] not in ("footfall", "__main__")
    }
    # Other files that arguments name may be the env's own output.
    bodies = (value for value in map(str, config.kwargs.values()) if value.endswith(BODY_SUFFIXES))
    files |= {f"the file {value}": value for value in bodies}
    files["the MuJoCo model"] = getattr(env.unwrapped, "fullpath", None)
    installed = [Path(sysconfig.get_path("stdlib")), Path(gym.__file__).parents[1]]
    for name, file in files.items():
        if isinstance(file, str) and os.path.isfile(file):  # noqa: PTH113 (takes any text)
            path = Path(file).absolute()
            if not any(map(path.is_relative_to, installed)):
                yield name, path
