"""The `sweep` section of a file, and the settings that it asks to try."""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from math import floor, log, log10, prod
from random import Random
from typing import Annotated, Any

from pydantic import Field

from footfall.core.errors import InputError
from footfall.core.scores import Record
from footfall.core.setting import Section, setting

MAX_TRIALS = 10_000
_KINDS = ("choice", "uniform", "log_uniform", "integer")


@dataclass(frozen=True)
class Distribution(Section):
    choice: tuple[Any, ...] | None = None
    uniform: tuple[float, float] | None = None
    log_uniform: tuple[float, float] | None = None
    integer: tuple[int, int] | None = None  # both ends included

    def check(self, key: str) -> None:
        span = self.uniform or self.log_uniform or self.integer
        if sum(map(bool, vars(self).values())) != 1:
            raise InputError(f"sweep.random.{key} takes one of {', '.join(_KINDS)}, with values")
        if span and span[0] >= span[1]:
            raise InputError(f"sweep.random.{key} takes [low, high], not {list(span)}")
        if self.log_uniform and self.log_uniform[0] <= 0:
            raise InputError(f"sweep.random.{key}: the ends of log_uniform must be above 0")

    def at(self, share: float) -> Any:
        """The inverse of its distribution function, rounded to a value that people can retype."""
        if self.choice:
            return self.choice[int(share * len(self.choice))]
        if self.integer:
            low, high = self.integer
            return low + int(share * (high - low + 1))
        span = self.uniform or self.log_uniform
        assert span
        least, most = span
        if self.uniform:
            value, slope = least + share * (most - least), most - least
        else:
            value = least * (most / least) ** share
            slope = value * log(most / least)
        return min(most, max(least, round(value, 3 - floor(log10(slope)))))


@dataclass(frozen=True)
class EarlyStopping(Section):
    at: tuple[Annotated[int, Field(ge=1)], ...]  # steps
    keep: float = setting(0.5, "The share of the settings that go on.", gt=0, le=1)
    by: Record = "env_reward"


@dataclass(frozen=True)
class Choice:
    """What one setting of a sweep changes."""

    variant: str
    values: dict[str, Any]  # by dotted key


@dataclass(frozen=True)
class Search(Section):
    variants: dict[str, dict[str, Any] | None] = field(default_factory=dict)
    grid: dict[str, tuple[Any, ...]] = field(default_factory=dict)
    random: dict[str, Distribution] = field(default_factory=dict)
    draws: int | None = setting(None, "How many times `random` is drawn.", ge=1)
    draw_seed: int = 0
    seeds: tuple[int, ...] = ()
    early_stopping: EarlyStopping | None = None
    parallel: int | None = setting(None, "The most trials at once.", ge=1)
    gpus_per_trial: float = setting(1, "The share of a GPU that a trial reserves.", ge=0.01, le=1)

    def __post_init__(self) -> None:
        for key, distribution in self.random.items():
            distribution.check(key)
            if key in self.grid:
                raise InputError(f"{key} is in both sweep.grid and sweep.random")
        for key, values in self.grid.items():
            if not values:
                raise InputError(f"sweep.grid.{key} has no values")
        if bool(self.random) != bool(self.draws):
            raise InputError("sweep.random needs sweep.draws, the number of draws, and the reverse")
        if "seed" in self.grid | self.random or any(
            "seed" in (changes or {}) for changes in self.variants.values()
        ):
            raise InputError("a seed is no setting to search over: list seeds in sweep.seeds")
        sizes = (*map(len, (self.variants, self.seeds, *self.grid.values())), self.draws)
        if (trials := prod(size or 1 for size in sizes)) > MAX_TRIALS:
            raise InputError(f"this sweep has {trials:,} trials, and the most is {MAX_TRIALS:,}")

    def choices(self) -> Iterator[Choice]:
        draws = [self._draw(number) for number in range(self.draws or 1)]
        points = list(itertools.product(*self.grid.values()))
        for variant, point, draw in itertools.product(self.variants or [""], points, draws):
            yield Choice(variant, dict(zip(self.grid, point, strict=True)) | draw)

    def _draw(self, number: int) -> dict[str, Any]:
        """Each value has a generator of its own, so more draws or keys change no other value."""
        return {
            key: distribution.at(Random(f"{self.draw_seed}/{key}/{number}").random())
            for key, distribution in self.random.items()
        }


def spelled_out(section: Any) -> Any:
    """The section as `Search` reads it: with dotted keys for nested ones, and lists for numbers."""
    if not isinstance(section, Mapping):
        return section
    plain = {key: value for key, value in section.items() if value is not None}
    for key in plain.keys() & {"grid", "random"}:
        if isinstance(plain[key], Mapping):
            plain[key] = dict(_dotted(plain[key]))
    if isinstance(random := plain.get("random"), dict):
        for key, value in random.items():
            random[key] = {"choice": value} if isinstance(value, list | tuple) else value
    if isinstance(count := plain.get("seeds"), int):
        if not 1 <= count <= MAX_TRIALS:
            raise InputError(f"sweep.seeds is a list, or a count from 1 to {MAX_TRIALS:,}")
        plain["seeds"] = list(range(count))
    if isinstance(rule := plain.get("early_stopping"), dict) and isinstance(
        rule.get("at"), int | float
    ):
        plain["early_stopping"] = rule | {"at": [rule["at"]]}
    return plain


def _dotted(nested: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in nested.items():
        is_section = isinstance(value, Mapping) and value and not value.keys() & _KINDS
        if is_section and "." not in str(key):
            yield from _dotted(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value
