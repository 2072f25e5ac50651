"""An env's observation and action spaces, in a form that is stored with a model."""

from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from footfall.core.errors import InputError

Floats = NDArray[np.float32]


@dataclass(frozen=True)
class Field:
    """One array of an observation."""

    path: tuple[str | int, ...]  # the keys that lead to it; none for a plain Box
    shape: tuple[int, ...]
    one_hot_from: int | None = None  # a Discrete space's first value

    @property
    def name(self) -> str:
        return "observation" + "".join(f"[{key!r}]" for key in self.path)

    @cached_property
    def size(self) -> int:
        return prod(self.shape)

    def read(self, observation: Any) -> NDArray[Any]:
        for key in self.path:
            observation = observation[key]
        if self.one_hot_from is not None:
            observation = np.arange(self.size) == observation - self.one_hot_from
        values = np.asarray(observation).ravel()
        if values.size != self.size:
            raise ValueError(f"{self.name} has {values.size} values, but its space has {self.size}")
        return values


@dataclass(frozen=True)
class Spaces:
    """Networks see flat observations and act in [-1, 1]; this converts from and to the env's."""

    fields: tuple[Field, ...]  # in the order in which they are flattened
    action_low: tuple[float, ...]
    action_high: tuple[float, ...]
    action_shape: tuple[int, ...]
    action_dtype: str = "float32"

    def __post_init__(self) -> None:
        sizes = [*self.action_shape, *(size for field in self.fields for size in field.shape)]
        if (
            min(sizes, default=0) < 0
            or not (self.observation_size and self.action_size)
            or not self.action_size == len(self.action_high) == prod(self.action_shape)
            or not np.isfinite(np.stack(self._bounds)).all()
            or self.action_dtype not in ("float32", "float64")
        ):
            raise InputError("the observation or the action is empty, or its space is malformed")

    @classmethod
    def flat(cls, observations: int, actions: int, low: float = -1, high: float = 1) -> "Spaces":
        """The spaces of an env whose observation and action are plain vectors."""
        return cls((Field((), (observations,)),), (low,) * actions, (high,) * actions, (actions,))

    @property
    def observation_size(self) -> int:
        return sum(field.size for field in self.fields)

    @property
    def action_size(self) -> int:
        return len(self.action_low)

    @property
    def transition_columns(self) -> list[int]:
        """The floats in a row of the replay: observation, action, reward, next one, discount."""
        return [self.observation_size, self.action_size, 1, self.observation_size, 1]

    def difference(self, other: "Spaces") -> str | None:
        """Why a policy for these spaces cannot act in the `other`, if it cannot."""
        for field in sorted(set(self.fields) ^ set(other.fields), key=str):
            ours, theirs = (
                next((list(f.shape) for f in spaces.fields if f.path == field.path), "nothing")
                for spaces in (self, other)
            )
            return f"{field.name} is {ours} in one and {theirs} in the other"
        if self.action_shape != other.action_shape:
            return (
                f"actions are {[*self.action_shape]} in one, {[*other.action_shape]} in the other"
            )
        if not np.allclose(self._bounds, other._bounds):
            return "their action bounds differ"
        return None

    def flatten(self, observation: Any) -> Floats:
        """A copy of the env's own observation, [observation_size]."""
        if len(self.fields) == 1:
            return self.fields[0].read(observation).astype(np.float32, casting="same_kind")
        parts = [field.read(observation) for field in self.fields]
        return np.concatenate(parts, dtype=np.float32)

    def to_env(self, actions: Floats) -> NDArray[Any]:
        """Actions in [-1, 1], [n, action_size], in the env's own units, [n, *action_shape]."""
        low, high = self._bounds
        scaled = ((high + low) / 2 + actions * ((high - low) / 2)).clip(low, high)
        return np.asarray(scaled, self.action_dtype).reshape(-1, *self.action_shape)

    @cached_property
    def _bounds(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        return np.array(self.action_low, float), np.array(self.action_high, float)
