"""Adds a task's one-hot, or another vector, to an observation, or takes it off."""

from dataclasses import dataclass
from typing import Any, TypeGuard

import gymnasium as gym
import numpy as np

from footfall.core.errors import InputError

TASK = "task"  # the one-hot's key, where the observation is no plain vector
OBSERVATION = "observation"  # the key beside it, for an env whose own is no dict


@dataclass(frozen=True)
class Layout:
    """The observation of a multi-task env. This one is as its tasks give it."""

    space: gym.Space[Any]
    holder: gym.Space[Any] | None = None  # the Box in `space` that ends in the one-hot
    key: str = TASK

    def observe(self, observation: Any, one_hot: Any) -> Any:
        return observation


class _Appended(Layout):
    def observe(self, observation: Any, one_hot: Any) -> Any:
        return np.concatenate([observation, one_hot], dtype=self.space.dtype)


class _Keyed(Layout):
    def observe(self, observation: Any, one_hot: Any) -> Any:
        return {**observation, self.key: one_hot.copy()}


class _Nested(Layout):
    def observe(self, observation: Any, one_hot: Any) -> Any:
        return {OBSERVATION: observation, self.key: one_hot.copy()}


class _Cut(Layout):
    def observe(self, observation: Any, one_hot: Any) -> Any:
        return observation[: -len(one_hot)]


def is_vector(space: gym.Space[Any]) -> TypeGuard[gym.spaces.Box]:
    return (
        isinstance(space, gym.spaces.Box) and len(space.shape) == 1 and space.low.dtype.kind == "f"
    )


def added(space: gym.Space[Any], tasks: int) -> Layout:
    return joined(space, gym.spaces.Box(0, 1, (tasks,)), TASK, "the one-hot")


def joined(space: gym.Space[Any], box: gym.spaces.Box, key: str, what: str) -> Layout:
    """`box` goes at the end of a vector, and otherwise under `key`."""
    if is_vector(space):
        box = _box(np.append(space.low, box.low), np.append(space.high, box.high))
        return _Appended(box, box)
    if not isinstance(space, gym.spaces.Dict):
        return _Nested(gym.spaces.Dict([(OBSERVATION, space), (key, box)]), box, key)
    if key in space.spaces:
        raise InputError(f"{what} needs the key {key!r}, which the observation has")
    return _Keyed(gym.spaces.Dict([*space.items(), (key, box)]), box, key)


def removed(space: gym.spaces.Box, tasks: int) -> Layout:
    return _Cut(_box(space.low[:-tasks], space.high[:-tasks]))


def widest(first: gym.Space[Any], second: gym.Space[Any]) -> gym.Space[Any]:
    """A space that holds the values of two that have the same shapes."""
    match first, second:
        case gym.spaces.Box(), gym.spaces.Box():
            return _box(np.minimum(first.low, second.low), np.maximum(first.high, second.high))
        case gym.spaces.Dict(), gym.spaces.Dict():
            return gym.spaces.Dict(
                [(key, widest(part, second[key])) for key, part in first.items()]
            )
        case gym.spaces.Tuple(), gym.spaces.Tuple():
            return gym.spaces.Tuple(map(widest, first, second))
    return first


def _box(low: Any, high: Any) -> gym.spaces.Box:
    return gym.spaces.Box(np.asarray(low), np.asarray(high), dtype=low.dtype)
