"""Layers a preset, a file and options, each over the one before."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import footfall
from footfall.core.config import Config
from footfall.core.errors import InputError, nearest
from footfall.services.settings import yaml_text
from footfall.services.settings.robot_paths import anchored
from footfall.services.settings.schema import validate

PRESETS = Path(footfall.__file__).parent / "presets"
MAX_CONFIG_BYTES = 2**18

# The command's options, which also work as keys.
SHORT_KEYS = {
    "env": "env.id",
    "algo": "algorithm.name",
    "algorithm": "algorithm.name",
    "actors": "actors.count",
    "minutes": "stop.minutes",
    "steps": "stop.steps",
    "until_return": "stop.env_reward",
}

Layer = Mapping[str, Any]


@dataclass(frozen=True)
class Sources:
    name: str | None = None  # a preset or a file
    options: tuple[Layer, ...] = ()
    anchors: bool = True  # a robot's paths; not for roles whose hosts keep it in different places

    @property
    def file(self) -> Path | None:
        if self.name is None:
            return None
        path = Path(self.name).expanduser()
        is_bare = not path.suffix and os.sep not in self.name
        return _preset(self.name) if is_bare and not path.is_file() else path

    def plain(self, base: Layer | None = None) -> dict[str, Any]:
        layers = [*(_file_layers(self.file) if self.file else []), *self.options]
        merged = dict(base or {})
        for layer in layers:
            before = merged.get("env")
            for key, value in layer.items():
                if value is None and key in ("env", "actors"):  # a heading with nothing under it
                    continue
                if key == "env" and isinstance(value, list | tuple):
                    key = "env.tasks"
                key = str(key) if isinstance(value, Mapping) else SHORT_KEYS.get(key, str(key))
                merged = _put(merged, key.split("."), value)
            if isinstance(env := merged.get("env"), dict):
                if isinstance(names := env.get("info"), list | tuple):
                    env = env | {"info": dict.fromkeys(map(str, names), "sum")}
                elif isinstance(names, dict):  # null takes an earlier layer's name away
                    env = env | {"info": {k: v for k, v in names.items() if v is not None}}
                merged["env"] = _one_choice(before if isinstance(before, dict) else {}, env)
        return {key: value for key, value in merged.items() if value is not None}

    def config(self, base: Layer | None = None) -> Config:
        plain, file = self.plain(base), self.file
        if self.anchors:
            plain = anchored(plain, Sources(self.name).plain(), file.parent if file else Path())
        return validate(plain)


def assignments(texts: Iterable[str]) -> tuple[Layer, ...]:
    """The layers that `--set KEY=VALUE` options mean."""
    layers = []
    for text in texts:
        key, equals, value = text.partition("=")
        if not equals:
            raise InputError(f"--set takes KEY=VALUE, not {text!r}")
        layers.append({key.strip(): yaml_text.parse(value, f"--set {key}")})
    return tuple(layers)


def _one_choice(before: Layer, env: dict[str, Any]) -> dict[str, Any]:
    """A layer's `env.id` takes the place of an earlier one's `env.tasks`, and the reverse."""
    if isinstance(tasks := env.get("tasks"), list | tuple):
        env = env | {"tasks": [{"id": each} if isinstance(each, str) else each for each in tasks]}
    stale = [key for key in ("id", "tasks") if env.get(key) == before.get(key)]
    if len(stale) == 1 and env.get("id") and env.get("tasks"):
        return {key: value for key, value in env.items() if key not in stale}
    return env


def _preset(name: str) -> Path:
    presets = {file.stem: file for file in PRESETS.glob("*.yaml")}
    if name not in presets:
        raise InputError(f"{name} is neither a file nor a preset{nearest(name, presets)}")
    return presets[name]


def _file_layers(file: Path) -> list[Layer]:
    try:
        with file.open("rb") as stream:
            data = stream.read(MAX_CONFIG_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read the config {file}: {error.strerror}") from error
    if len(data) > MAX_CONFIG_BYTES:
        raise InputError(f"{file} is larger than a config can be (256 KiB)")
    layer = yaml_text.parse(data, str(file)) or {}
    if not isinstance(layer, dict):
        raise InputError(f"{file} must hold settings as `key: value` lines")
    preset = layer.pop("preset", None)
    return [*(_file_layers(_preset(str(preset))) if preset else []), layer]


def _put(into: Any, path: list[str], value: Any) -> Any:
    """`into` with `value` at `path`. Sections merge; a list is replaced, or indexed by the path."""
    if path:
        key, *rest = path
        if isinstance(into, list) and key.isdecimal():
            if int(key) >= len(into):
                raise InputError(f"a key names item {key} of a list of {len(into)}, counted from 0")
            return [_put(old, rest, value) if i == int(key) else old for i, old in enumerate(into)]
        section = into if isinstance(into, dict) else {}
        if key == "wrappers" and isinstance(value, list | tuple) and not rest:
            value = [{"name": each} if isinstance(each, str) else each for each in value]
        return section | {key: _put(section.get(key), rest, value)}
    if isinstance(value, Mapping):
        into = into if isinstance(into, dict) else {}
        for key, part in value.items():
            into = _put(into, [key], part) if isinstance(key, str) else into | {key: part}
        return into
    return os.fspath(value) if isinstance(value, os.PathLike) else value
