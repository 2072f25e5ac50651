"""The numbers in `info` that `env.info` names, as one figure each for an episode."""

import operator
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from contextlib import closing
from typing import Any

import numpy as np

from footfall.core.env_config import EnvConfig, Summary
from footfall.core.errors import InputError, nearest
from footfall.sims import mujoco_warnings
from footfall.sims.factory import as_number, make_lazily
from footfall.sims.task_sets import task_set

MOST_LISTED = 12  # names in an error message
LARGEST = 1e38  # of a float32, as TensorBoard keeps them

_MERGE: dict[Summary, Callable[[float, float], float]] = {
    "sum": operator.add,
    "mean": operator.add,
    "min": min,
    "max": max,
    "last": lambda before, now: now,
}


class Tally:
    """Over the steps of one episode that give each name."""

    def __init__(self, wanted: Mapping[str, Summary]) -> None:
        self._wanted = wanted
        self._values = {name: 0.0 for name, summary in wanted.items() if summary == "sum"}
        self._counts = dict.fromkeys(wanted, 0)
        self._spoiled: set[str] = set()

    def add(self, info: Mapping[str, Any]) -> None:
        for name, summary in self._wanted.items():
            if (value := _read(info, name)) is None:
                continue
            if not abs(value) < LARGEST:
                self._spoiled.add(name)
            merged = _MERGE[summary](self._values[name], value) if self._counts[name] else value
            self._values[name] = merged
            self._counts[name] += 1

    def result(self) -> dict[str, float]:
        """Without a name that was ever not finite: it is only watched, so that is no fault."""
        return {
            name: self._values[name] / (self._counts[name] if summary == "mean" else 1)
            for name, summary in self._wanted.items()
            if name in self._values and name not in self._spoiled
        }


def require_given(envs: Sequence[EnvConfig], optional: Container[str] = ()) -> list[str]:
    """Plays random episodes, one for each stage and task at most, until each name has come.

    Returns those of the `optional` names that never did.
    """
    missing, seen = list(envs[0].info), dict[str, None]()
    if not missing:
        return []
    for info in _random_infos(envs):
        if info is None:
            return []  # a run reports the fault itself
        if not (missing := [name for name in missing if _read(info, name) is None]):
            break
        seen |= dict.fromkeys(_names(info))
    if (name := next((each for each in missing if each not in optional), None)) is None:
        return missing
    listed = ", ".join([*seen][:MOST_LISTED]) or "none"
    raise InputError(
        f"env.info names {name!r}, which {envs[0].id} gave at no step of an episode (its numbers: "
        f"{listed}{', …' * (len(seen) > MOST_LISTED)}){nearest(name, seen)}"
    )


def _random_infos(envs: Sequence[EnvConfig]) -> Iterator[Mapping[str, Any] | None]:
    for config in {repr(config.build): config for config in envs}.values():
        tasks = task_set(config)
        with closing(make_lazily(config)) as env, mujoco_warnings.ignoring():
            env.action_space.seed(0)
            try:
                for seed in range(len(tasks.turns) if tasks else 1):
                    env.reset(seed=seed)
                    is_over = False
                    while not is_over:
                        _, _, terminated, truncated, info = env.step(env.action_space.sample())
                        is_over = terminated or truncated
                        yield info
            except Exception:
                yield None


def _read(info: Mapping[str, Any], name: str) -> float | None:
    """`a.b` also finds `info["a"]["b"]`."""
    if (value := info.get(name)) is None:
        key, _, rest = name.partition(".")
        return _read(inner, rest) if isinstance(inner := info.get(key), Mapping) else None
    try:
        return as_number(value)
    except (TypeError, ValueError):
        kind = f"array of {value.size}" if isinstance(value, np.ndarray) else type(value).__name__
        raise InputError(f"env.info takes single numbers, and {name!r} is none ({kind})") from None


def _names(info: Mapping[str, Any]) -> Iterator[str]:
    for key, value in info.items():
        if isinstance(value, Mapping):
            yield from (f"{key}.{name}" for name in _names(value))
        elif isinstance(value, int | float | np.number | np.bool_ | np.ndarray):
            yield from [str(key)] * (np.size(value) == 1)
