"""Makes the paths of a user's robot absolute, so that runs and models work from any directory."""

import os
from collections.abc import Iterator, Mapping
from copy import deepcopy
from pathlib import Path
from typing import Any

from footfall.core.robot_config import CODE_KEYS, is_robot


def anchored(plain: dict[str, Any], in_file: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    """A path that a config file gives is looked for in its `folder` first.

    `in_file` holds that file's settings. A path that leads nowhere stays, for the env to refuse.
    """
    if not any(is_robot(env.get("id")) for env in _envs(plain)):
        return plain
    plain, beside = deepcopy(plain), [kwargs[key] for kwargs, key in _paths(in_file)]
    for kwargs, key in _paths(plain):
        name, suffix = kwargs[key], ""
        folders = [folder] * (name in beside) + [Path.cwd()]
        if key in CODE_KEYS:
            place, _, function = name.rpartition(":")
            name, suffix = place + ".py" * place.isidentifier(), f":{function}"
        places = (each / Path(name).expanduser() for each in folders)
        if found := next(filter(os.path.isfile, places), None):
            # Only the folder: a link to an XML has its meshes beside the link.
            kwargs[key] = f"{found.parent.resolve() / found.name}{suffix}"
    return plain


def has_moved(old: object, new: object) -> bool:
    """Whether two settings name one file in two folders, of which the first is gone."""
    before, now = Path(str(old)), Path(str(new))
    return before.is_absolute() and before.name == now.name and not before.parent.exists()


def _paths(plain: Mapping[str, Any]) -> Iterator[tuple[dict[str, Any], str]]:
    for env in _envs(plain):
        if isinstance(kwargs := env.get("kwargs"), dict):
            for key in "xml_file", *CODE_KEYS:
                if isinstance(kwargs.get(key), str):
                    yield kwargs, key


def _envs(plain: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """The sections that may hold an env's arguments, but for tasks of another kind."""
    for holder in plain, plain.get("evaluation"), *_items(plain.get("curriculum")):
        if isinstance(holder, Mapping) and isinstance(env := holder.get("env"), dict):
            yield env
            tasks = (each for each in _items(env.get("tasks")) if isinstance(each, dict))
            yield from (task for task in tasks if is_robot(task.get("id")))


def _items(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else []
