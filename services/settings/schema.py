"""Validates plain settings, and words what is wrong with them."""

import dataclasses
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, get_args

from pydantic import ValidationError
from pydantic_core import PydanticSerializationError

from footfall.core.config import Config
from footfall.core.errors import InputError, nearest
from footfall.core.wire import from_json, from_plain, to_json


def fields(section: Any = Config, prefix: str = "") -> Iterator[tuple[str, dataclasses.Field[Any]]]:
    """Every setting and section by its dotted key; `[]` stands for an item of a list."""
    for field in dataclasses.fields(section):
        yield prefix + field.name, field
        if inner := _section_in(field.type):
            yield from fields(inner, f"{prefix}{field.name}{'' if inner is field.type else '[]'}.")


def _section_in(kind: Any) -> Any:
    if dataclasses.is_dataclass(kind):
        return kind
    return next(filter(None, map(_section_in, get_args(kind))), None)


def validate(plain: Mapping[str, Any]) -> Config:
    return validate_as(Config, plain)


def validate_as[T](kind: type[T], plain: Mapping[str, Any]) -> T:
    _require_text_keys(plain)
    try:
        # Through JSON, so that it equals what a model file or a run directory will give back.
        return from_json(kind, to_json(from_plain(kind, plain)))
    except ValidationError as error:
        raise InputError(_explain(error.errors()[0], kind)) from error
    except PydanticSerializationError as error:
        raise InputError(f"settings must be numbers, text, lists or dicts: {error}") from error


def _require_text_keys(value: Any) -> None:
    """JSON, in which settings are stored, would turn any other key into text without a word."""
    if isinstance(value, Mapping):
        for key in value:
            if not isinstance(key, str):
                raise InputError(f"the key {key!r} must be text: quote it, or use a list of pairs")
        value = list(value.values())
    if isinstance(value, list | tuple):
        for part in value:
            _require_text_keys(part)


def _explain(error: Mapping[str, Any], kind: Any) -> str:
    key, value = ".".join(map(str, error["loc"])), error["input"]
    match error["type"]:
        case "unexpected_keyword_argument" if key == "sweep":
            return "a config with a `sweep:` section is for `footfall sweep`"
        case "unexpected_keyword_argument":
            return f"unknown setting {key}{nearest_key(key, section=kind)}"
        case "literal_error":
            choices = re.findall("'(.*?)'", error["ctx"]["expected"])
            return f"{key} cannot be {value!r}{nearest(str(value), choices)} ({', '.join(choices)})"
        case "value_error":
            return str(error["ctx"]["error"])
        case "missing":
            return f"{key} is missing"
        case "dataclass_type":
            return f"{key} is a section of settings, and cannot be {value!r:.80}"
        case "tuple_type":
            return f"{key} is a list, such as [a, b], and cannot be {value!r:.80}"
    return f"{key} cannot be {value!r:.80}: {error['msg'].replace('Input', 'it', 1)}"


def nearest_key(key: str, others: Iterable[str] = (), section: Any = Config) -> str:
    keys = [*(name for name, _ in fields(section)), *others]
    key = re.sub(r"\.\d+", "[]", key)
    misplaced = [name for name in keys if name.split(".")[-1] == key.split(".")[-1]]
    return nearest(key, misplaced or keys)
