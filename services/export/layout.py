"""What an exported model takes and gives, and what its file says about that."""

import json
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

from footfall.core.model_file import Header
from footfall.core.spaces import Field, Spaces
from footfall.core.wire import to_plain
from footfall.services.redaction import Redactor

OUTPUT = "action"


@dataclass(frozen=True)
class Input:
    """One array of the env's observation, for a batch."""

    name: str
    field: Field

    @property
    def dtype(self) -> str:
        if self.field.one_hot_from is not None:
            return "int64"
        return "uint8" if self.field.image else "float32"  # `act` too rounds to float32 first

    @property
    def shape(self) -> tuple[int, ...]:
        """Of one observation."""
        return self.field.shape if self.field.one_hot_from is None else ()


def inputs_of(spaces: Spaces) -> list[Input]:
    names = [".".join(map(str, ("observation", *field.path))) for field in spaces.fields]
    if len(set(names)) < len(names):  # a key holds a dot
        names = [field.name for field in spaces.fields]
    return list(map(Input, names, spaces.fields))


def describe(header: Header) -> dict[str, Any]:
    """For whoever deploys the file. The origin's note is left out: it may name a file."""
    spaces, origin = header.spaces, header.origin
    return {
        "env_id": header.env.id,
        "env": _without_folders(Redactor().settings(to_plain(header.env))),
        "algorithm": header.algorithm.name,
        "inputs": [
            {
                "name": each.name,
                "keys": list(each.field.path),
                "dtype": each.dtype,
                "shape": ["batch", *each.shape],
            }
            for each in inputs_of(spaces)
        ],
        **_history(spaces),
        "output": {
            "name": OUTPUT,
            "dtype": spaces.action_dtype,
            "shape": ["batch", *spaces.action_shape],
            "low": list(spaces.action_low),
            "high": list(spaces.action_high),
        },
        "origin": {"run": origin.run, "checkpoint": origin.checkpoint, "steps": origin.steps},
    }


def _history(spaces: Spaces) -> dict[str, Any]:
    """The graph keeps no state, so its caller fills this input."""
    if not spaces.remembered:
        return {}
    steps, width = spaces.fields[0].shape
    values = spaces.remembered
    return {"history": {"steps": steps, "values": values, "actions": width - values}}


def as_metadata(description: dict[str, Any]) -> dict[str, str]:
    return {
        key: value if isinstance(value, str) else json.dumps(value)
        for key, value in description.items()
    }


def _without_folders(value: Any) -> Any:
    """An env's arguments may name a body model by its path on the machine that trained it."""
    match value:
        case dict():
            return {key: _without_folders(each) for key, each in value.items()}
        case list():
            return list(map(_without_folders, value))
        case str() if value.startswith(("/", "~")):
            return PurePath(value).name
    return value
