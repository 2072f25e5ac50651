"""An env's physical parameters: their names, ranges and draws."""

import zlib
from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from footfall.core.batches import Values
from footfall.core.errors import InputError, nearest
from footfall.core.physics_config import PhysicsConfig

Given = Mapping[str, float] | ArrayLike  # some parameters by name, or all of them in order


class Parameters:
    """Arrays are in the order of `names`, which is alphabetical, and in the parameters' units."""

    def __init__(self, config: PhysicsConfig) -> None:
        self.names = tuple(sorted(config.parameters))
        self.kinds = tuple(map(config.kind_of, self.names))
        self.settings = tuple(config.parameters[name] for name in self.names)
        ranges, draws = [], []
        for name, own in zip(self.names, self.settings, strict=True):
            fixed = None if own.value is None else (own.value, own.value)
            if not (whole := own.range or fixed):
                raise InputError(f"env.physics.parameters.{name} needs a range, or a value")
            for key, pair in ("range", own.range), ("draw", own.draw):
                if pair and pair[0] > pair[1]:
                    raise InputError(
                        f"env.physics.parameters.{name}.{key} is {list(pair)}: put the lowest first"
                    )
            ranges.append(whole)
            draws.append(fixed or own.draw or whole)
        kinds = np.array(self.kinds, str)
        is_absolute = np.array([not own.factor for own in self.settings], np.bool_)
        self._least = np.where(kinds == "mass", np.finfo(float).tiny, 0)
        self._limit = np.where((kinds == "restitution") & is_absolute, 1, np.inf)
        self.low, self.high = self.checked(np.reshape(ranges, (-1, 2)).T)
        self._draws = self.checked(np.reshape(draws, (-1, 2)).T)
        self._width = np.where(self.high > self.low, self.high - self.low, 1)

    def __len__(self) -> int:
        return len(self.names)

    def scale(self, values: ArrayLike) -> Values:
        """[..., parameters] → 0 at the low end of each range, and 1 at the high end."""
        return np.asarray((np.asarray(values, np.float64) - self.low) / self._width)

    def unscale(self, scaled: ArrayLike) -> Values:
        return np.asarray(self.low + np.asarray(scaled, np.float64) * (self.high - self.low))

    def draw(self, seed: int) -> Values:
        """A parameter's draw depends on the seed and its name, and on no other parameter."""
        streams = ([seed, zlib.crc32(name.encode())] for name in self.names)
        shares = np.array([np.random.default_rng(stream).random() for stream in streams])
        low, high = self._draws
        return np.asarray(low + shares * (high - low))

    def named(self, values: Values) -> dict[str, float]:
        return dict(zip(self.names, values.tolist(), strict=True))

    def updated(self, values: Values, given: Given, *, scaled: bool = False) -> Values:
        """`values`, with those that are given in their place."""
        names = [*given] if isinstance(given, Mapping) else self.names
        for name in names:
            if name not in self.names:
                raise InputError(f"there is no parameter {name}{nearest(str(name), self.names)}")
        try:
            numbers = np.asarray([*given.values()] if isinstance(given, Mapping) else given, float)
        except (TypeError, ValueError):
            raise InputError(f"the parameters must be numbers, not {given!r:.80}") from None
        if numbers.shape != (len(names),):
            raise InputError(self._miscounted(numbers.shape))
        values, at = values.copy(), [self.names.index(name) for name in names]
        values[at] = numbers
        if scaled:
            values[at] = self.unscale(values)[at]
        return self.checked(values)

    def checked(self, values: ArrayLike) -> Values:
        """[..., parameters]. A value may lie outside its range, if a body can have it."""
        values = np.asarray(values, np.float64)
        if values.shape[-1:] != (len(self),):
            raise InputError(self._miscounted(values.shape))
        if len(wrong := np.argwhere(~((values >= self._least) & (values < self._limit)))):
            at = wrong[0, -1]
            rule = "above 0" if self._least[at] else "0 or more"
            raise InputError(
                f"the parameter {self.names[at]} cannot be {values[*wrong[0]]:g}: it must be "
                + (rule if self._limit[at] > 1 else "from 0 to under 1")
            )
        return values

    def _miscounted(self, shape: tuple[int, ...]) -> str:
        return f"the parameters are [{', '.join(self.names)}], and the values are {list(shape)}"
