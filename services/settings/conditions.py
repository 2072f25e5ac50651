"""Conditions on settings, as `--where` takes them: `algorithm.name=sac`, `steps>=1e5`."""

import dataclasses
import operator
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, get_origin

from footfall.core.errors import InputError, nearest
from footfall.core.model_file import Origin
from footfall.services.settings import yaml_text
from footfall.services.settings.schema import fields, nearest_key
from footfall.services.settings.sources import SHORT_KEYS

_ORDERS: dict[str, Callable[[Any, Any], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_ORIGIN = [field.name for field in dataclasses.fields(Origin)]
_ABSENT = object()


@dataclass(frozen=True)
class Condition:
    key: str
    sign: str
    value: Any

    @classmethod
    def parse(cls, text: str) -> "Condition":
        if not (match := re.fullmatch(r"\s*([^=!<>\s]+)\s*(==?|!=|<=?|>=?)(.*)", text, re.S)):
            raise InputError(f"--where takes KEY=VALUE, or != < <= > >= for the =, not {text!r}")
        key, sign, value = match.groups()
        return cls.of(key, yaml_text.parse(value, f"--where {key}"), sign.replace("==", "="))

    @classmethod
    def of(cls, key: str, value: Any, sign: str = "=") -> "Condition":
        if sign in _ORDERS and not _is_number(value):
            raise InputError(f"--where {key}{sign} takes a number, not {value!r}")
        return cls(_full_key(key), sign, list(value) if isinstance(value, tuple) else value)

    def holds(self, actual: Any) -> bool:
        if self.sign in _ORDERS:
            return _is_number(actual) and _ORDERS[self.sign](actual, self.value)
        return (actual is not _ABSENT and actual == self.value) == (self.sign == "=")


class Filter:
    """All conditions must hold, but of several `=` on one key, any one."""

    def __init__(self, conditions: Iterable[Condition]) -> None:
        self._clauses: dict[object, list[Condition]] = {}
        for index, each in enumerate(conditions):
            self._clauses.setdefault(each.key if each.sign == "=" else index, []).append(each)
        self._seen: dict[str, set[str]] = {each[0].key: set() for each in self._clauses.values()}
        self._neighbours: dict[str, set[str]] = {key: set() for key in self._seen}
        self.has_looked = False

    def __bool__(self) -> bool:
        return bool(self._clauses)

    def accepts(self, settings: Mapping[str, Any]) -> bool:
        self.has_looked = True
        values = {key: self._look_up(settings, key) for key in self._seen}
        return all(
            any(each.holds(values[each.key]) for each in clause)
            for clause in self._clauses.values()
        )

    def refuse_unseen_keys(self) -> None:
        """For an env's own arguments, whose names no schema knows."""
        for key, seen in self._seen.items():
            if not seen:
                hint = nearest(key, self._neighbours[key])
                raise InputError(f"--where: none of these models has a setting {key}{hint}")

    def what_there_is(self, most: int = 5) -> str:
        """The values that the conditions' keys have had."""
        return "; ".join(
            f"{key} is {', '.join(sorted(seen)[:most])}{', …' * (len(seen) > most)}"
            for key, seen in self._seen.items()
        )

    def _look_up(self, value: Any, key: str) -> Any:
        parts = key.split(".")
        for depth, part in enumerate(parts):
            if isinstance(value, list):
                value = {str(index): item for index, item in enumerate(value)}
            within = value if isinstance(value, dict) else {}
            if part not in within:
                if depth:
                    self._neighbours[key] |= {".".join([*parts[:depth], name]) for name in within}
                return _ABSENT
            value = within[part]
        self._seen[key].add(f"{value!r:.60}")
        return value


def _full_key(key: str) -> str:
    if (name := key.removeprefix("origin.")) in _ORIGIN:
        return f"origin.{name}"
    key = SHORT_KEYS.get(key, key)
    general, known = re.sub(r"\.\d+\b", "[]", key), dict(fields())
    open_ended = tuple(f"{name}." for name, each in known.items() if get_origin(each.type) is dict)
    if general.removesuffix("[]") not in known and not general.startswith(open_ended):
        raise InputError(f"--where: unknown setting {key}{nearest_key(key, [*_ORIGIN, 'algo'])}")
    return key


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)
