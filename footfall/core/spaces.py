"""An env's observation and action spaces, in a form that is stored with a model."""

import dataclasses
from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from footfall.core.errors import InputError
from footfall.core.mirror import Mirror

Floats = NDArray[np.float32]
Packed = NDArray[Any]  # flat observations as they travel: see `Spaces.pack`

LEAST_IMAGE_SIDE = 20  # what the first two convolutions need
MOST_CHOICES = 2**16
_INTEGERS = tuple(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64))


def image_layout(shape: tuple[int, ...]) -> tuple[int, int, int, bool] | None:
    """Channels, height, width, and whether colours come last; none if it is no image's shape."""
    colours_last = len(shape) > 2 and shape[-1] <= 4
    sides = (shape[:-1] if colours_last else shape)[-2:]
    if len(sides) < 2 or min(sides) < LEAST_IMAGE_SIDE:
        return None
    return prod(shape) // prod(sides), sides[0], sides[1], colours_last


@dataclass(frozen=True)
class Field:
    """One array of an observation."""

    path: tuple[str | int, ...]  # the keys that lead to it; none for a plain Box
    shape: tuple[int, ...]
    one_hot_from: int | None = None  # a Discrete space's first value
    # Bytes, read by convolutions. A model that takes them for plain values fits the same env.
    image: bool = dataclasses.field(default=False, compare=False)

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
    """Converts between the env's observations and actions and the networks'.

    Networks see flat observations. They act in [-1, 1], or give a discrete choice's index, from 0.
    """

    fields: tuple[Field, ...]  # in the order in which they are flattened, with images last
    action_low: tuple[float, ...]
    action_high: tuple[float, ...]
    action_shape: tuple[int, ...]
    action_dtype: str = "float32"  # an integer type where actions are discrete
    tasks: tuple[str, ...] = ()  # the names in a one-hot that ends the observation's values
    remembered: int = 0  # with a history, which is the first field: the observed values in its rows
    mirror: Mirror | None = None  # with `env.mirror`

    def __post_init__(self) -> None:
        sizes = [*self.action_shape, *(size for field in self.fields for size in field.shape)]
        if (
            min(sizes, default=0) < 0
            or not (self.observation_size and self.action_size)
            or not self.action_size == len(self.action_high) == prod(self.action_shape)
            or not np.isfinite(np.stack(self._bounds)).all()
            or self.action_dtype not in ("float32", "float64", *_INTEGERS)
            or not all(1 <= count <= MOST_CHOICES for count in self.choices)
            or len(self.tasks) > self.value_size
            or (self.remembered and not self._has_history())
            or not all(image_layout(field.shape) for field in self.images)
            or any(field.image for field in self.fields[: len(self.fields) - len(self.images)])
        ):
            raise InputError("the observation or the action is empty, or its space is malformed")

    def _has_history(self) -> bool:
        past, *present = self.fields
        return (
            len(past.shape) == 2
            and past.shape[1] - self.remembered in (0, self.action_size)
            and 0 < self.remembered <= sum(field.size for field in present)
        )

    @classmethod
    def flat(cls, observations: int, actions: int, low: float = -1, high: float = 1) -> "Spaces":
        """The spaces of an env whose observation and action are plain vectors."""
        return cls((Field((), (observations,)),), (low,) * actions, (high,) * actions, (actions,))

    @property
    def observation_size(self) -> int:
        return sum(field.size for field in self.fields)

    @cached_property
    def images(self) -> tuple[Field, ...]:
        return tuple(field for field in self.fields if field.image)

    @cached_property
    def value_size(self) -> int:
        """The floats of a flat observation that come before its pixels."""
        return sum(field.size for field in self.fields if not field.image)

    @property
    def task_columns(self) -> slice:
        """Where a flat observation has its task's one-hot. Statistics leave it as it is."""
        return slice(self.value_size - len(self.tasks), self.value_size)

    @cached_property
    def without_history(self) -> "Spaces":
        """Those of the env's own observation."""
        if not self.remembered:
            return self
        own = tuple(dataclasses.replace(each, path=each.path[1:]) for each in self.fields[1:])
        return dataclasses.replace(self, fields=own, remembered=0)

    @property
    def packed_bytes(self) -> int:
        return self.observation_size + 3 * self.value_size

    @property
    def discrete(self) -> bool:
        return self.action_dtype in _INTEGERS

    @property
    def choices(self) -> tuple[int, ...]:
        """How many values each part of a discrete action can take."""
        low, high = self._bounds
        return tuple(int(count) for count in high - low + 1) if self.discrete else ()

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
        if self.discrete != other.discrete:
            return "actions are discrete in one and continuous in the other"
        if self.action_shape != other.action_shape:
            return (
                f"actions are {[*self.action_shape]} in one, {[*other.action_shape]} in the other"
            )
        if not np.allclose(self._bounds, other._bounds):
            return "their action bounds differ"
        for place, names in enumerate(zip(self.tasks, other.tasks, strict=False)):
            if names[0] != names[1]:
                return f"task {place} is {names[0]!r} in one and {names[1]!r} in the other"
        return None

    def flatten(self, observation: Any) -> Floats:
        """A copy of the env's own observation, [observation_size]."""
        if len(self.fields) == 1:
            return self.fields[0].read(observation).astype(np.float32, casting="same_kind")
        parts = [field.read(observation) for field in self.fields]
        return np.concatenate(parts, dtype=np.float32)

    def pack(self, observations: Floats) -> Packed:
        """Flat observations with a byte for each pixel, after the bytes of the other values.

        Without images they stay as they are.
        """
        if not self.images:
            return observations
        values, pixels = np.split(observations, [self.value_size], axis=1)
        return np.concatenate([values.copy().view(np.uint8), pixels.astype(np.uint8)], axis=1)

    def unpack(self, packed: Packed) -> tuple[Floats, NDArray[np.uint8]]:
        """The values, [n, value_size], and the pixels that follow them in a flat observation."""
        if not self.images:
            return packed, np.empty((len(packed), 0), np.uint8)
        values, pixels = np.split(packed, [4 * self.value_size], axis=1)
        return values.copy().view(np.float32), pixels

    def to_env(self, actions: Floats) -> NDArray[Any]:
        """The networks' actions, [n, action_size], in the env's own units, [n, *action_shape]."""
        low, high = self._bounds
        scaled = low + actions if self.discrete else (high + low) / 2 + actions * ((high - low) / 2)
        return np.asarray(scaled.clip(low, high), self.action_dtype).reshape(-1, *self.action_shape)

    def from_env(self, action: NDArray[Any]) -> NDArray[np.float64]:
        """One continuous action in the env's own units → in [-1, 1], [action_size]."""
        low, high = self._bounds
        return np.asarray((2 * action.ravel() - high - low) / (high - low))

    def action_at(self, env_actions: NDArray[Any], row: int) -> Any:
        """A row of `to_env` as `env.step` takes it.

        A Box's action is an array even without dimensions. A Discrete's is a scalar, which envs
        use as a key.
        """
        return env_actions[row] if self.discrete else env_actions[row, ...]

    @cached_property
    def _bounds(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        return np.array(self.action_low, float), np.array(self.action_high, float)
