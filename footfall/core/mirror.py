"""A body's left-right symmetry, as maps of flat observations and actions."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from footfall.core.errors import InputError

if TYPE_CHECKING:
    from torch import Tensor

_OTHER_SIDE = {"l": "r", "r": "l", "left": "right", "right": "left"}
_SIDE = re.compile(r"(?<![^\W_])(l|r|left|right)(?![^\W_])")


@dataclass(frozen=True)
class Reflection:
    """Value i of the mirror image is signs[i] × value sources[i]."""

    sources: tuple[int, ...]
    signs: tuple[int, ...]
    phases: tuple[int, ...] = ()  # values in [0, 1) that count a stride: half a stride is added

    def __post_init__(self) -> None:
        places = range(len(self.sources))
        if len(self.signs) != len(places) or not {*self.sources, *self.phases} <= {*places}:
            raise InputError("a mirror needs a source and a sign for each value, and no others")
        for place, source in enumerate(self.sources):
            if self.sources[source] != place or self.signs[source] * self.signs[place] != 1:
                raise InputError(f"mirroring twice must change nothing, but changes value {place}")

    @classmethod
    def of(
        cls,
        names: Sequence[str],
        images: Mapping[str, str] | None = None,
        phases: Collection[str] = (),
    ) -> Reflection:
        """From a name for each value, in which the word l, r, left or right changes sides.

        `images` gives any other value's source, such as `{"roll": "-roll"}`.
        """
        places, images = {name: place for place, name in enumerate(names)}, images or {}
        if len(places) < len(names):
            raise InputError("a mirror needs a different name for each value")
        sources = [images.get(n) or _SIDE.sub(lambda side: _OTHER_SIDE[side[0]], n) for n in names]
        bare = [source.removeprefix("-") for source in sources]
        if missing := [name for name in (*bare, *images, *phases) if name not in places]:
            raise InputError(f"a mirror needs a value named {missing[0]!r}, and there is none")
        return cls(
            tuple(places[name] for name in bare),
            tuple(-1 if source.startswith("-") else 1 for source in sources),
            tuple(places[name] for name in phases),
        )

    def __call__(self, values: Tensor) -> Tensor:
        image = values[..., list(self.sources)] * values.new_tensor(self.signs)
        for column in self.phases:
            image[..., column] = (image[..., column] + 0.5) % 1
        return image


@dataclass(frozen=True)
class Mirror:
    observation: Reflection
    action: Reflection
