"""Hashes of the code and body files that define an env, by names that are the same on any host."""

import ast
import hashlib
import json
import os
import re
import sysconfig
import warnings
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec, resolve_name
from pathlib import Path
from typing import Any

import gymnasium as gym

from footfall.core.env_config import EXPERT, EnvConfig
from footfall.core.robot_config import is_robot
from footfall.sims import factory
from footfall.sims.named_code import find_code, is_installed
from footfall.sims.script import Script
from footfall.sims.task_sets import task_set
from footfall.sims.teachers import teacher_file

BODY_SUFFIXES = (".xml", ".mjcf", ".mjb", ".osim", ".urdf", ".sdf")
MOST_INSTALLED_MODULES = 100  # an env may inherit from a library that has thousands
_VERSIONED = ("footfall", "gymnasium")  # their envs change only with the id
_INCLUDE = re.compile(r"""<!--.*?-->|<(?:include|model)\s[^>]*?\bfile\s*=\s*["']([^"']+)""", re.S)


def code_of(config: EnvConfig, env: factory.Env) -> list[Any]:
    """What defines the env, its wrappers, shaping and teacher: objects, `module:name` or files."""
    names = [*(each.name for each in config.wrappers), config.shaping]
    if config.teacher and config.teacher != EXPERT and not teacher_file(config.teacher):
        names.append(config.teacher)
    code: list[Any] = [find_code(name) for name in names if name]
    entry_point = factory.find_spec(config.id).entry_point
    while isinstance(env, gym.Wrapper):
        code, env = [*code, *type(env).__mro__], env.env
    if is_robot(config.id):
        functions = env.get_wrapper_attr("functions")
        code += [*functions.modules, *functions.files.values()]
    return [*code, *type(env).__mro__, entry_point, config.id]


def code_sources(code: list[Any], *, with_script: bool) -> dict[str, str]:
    """The modules that hold the code, and their imports."""
    roots = {getattr(each, "__module__", None) or "" for each in code}
    roots |= {name.rpartition(":")[0] for name in code if isinstance(name, str)}
    script = Script(each for each in code if getattr(each, "__module__", "") == "__main__")
    files = [each for each in code if isinstance(each, Path)]
    imported = [*script.modules, *(name for f in files for name in _imports(f.read_bytes(), ""))]
    sources = {f"the module {name}": file_hash(file) for name, file in _modules(roots, imported)}
    return sources | (script.hashes() if with_script else {})


def body_sources(config: EnvConfig, env: factory.Env) -> dict[str, str]:
    """The body files that the env's arguments name, its MuJoCo model, what they include, a model
    that gives it advice, and a motion that it tracks.
    """
    # Other files that arguments name may be the env's own output.
    bodies = (value for value in map(str, config.kwargs.values()) if value.endswith(BODY_SUFFIXES))
    files: dict[str, object] = {f"the file {value}": value for value in bodies}
    arguments = json.dumps(config.kwargs, sort_keys=True, default=str)  # they may choose the model
    model = f"the MuJoCo model for {arguments}" if config.kwargs else "the MuJoCo model"
    if not task_set(config):  # each task has its own
        files[model] = getattr(env.unwrapped, "fullpath", None)
    sources = dict(env.get_wrapper_attr("reference_sources")) if config.tracking else {}
    if config.teacher and (teacher := teacher_file(config.teacher)):
        sources[f"the teacher {config.teacher}"] = file_hash(teacher)
    if is_robot(config.id):  # which knows them all, meshes and reward too
        own = env.get_wrapper_attr("files")
        return sources | {f"the file {name}": file_hash(file) for name, file in own.items()}
    for name, file in files.items():
        if isinstance(file, str | Path) and os.path.isfile(file):  # noqa: PTH113 (takes any text)
            path = Path(file).absolute()
            if not path.is_relative_to(Path(gym.__file__).parent):
                sources[name] = file_hash(path)
                sources |= {f"{part}, in {name},": file_hash(at) for part, at in _included(path)}
    return sources


def task_bodies(task: str, config: EnvConfig, env: factory.Env) -> dict[str, str]:
    """`body_sources` for the env of one task among several."""
    return {f"in the task {task}, {name}": hash for name, hash in body_sources(config, env).items()}


def file_hash(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _included(model: Path) -> Iterator[tuple[str, Path]]:
    """MuJoCo looks beside the main file, and then beside the one that includes."""
    found = [model]
    for file in found:
        for name in filter(None, _INCLUDE.findall(file.read_text(errors="replace"))):
            path = next(filter(Path.is_file, (model.parent / name, file.parent / name)), None)
            if path and not any(map(path.samefile, found)):
                found.append(path)
                yield os.path.relpath(path, model.parent), path


def _modules(roots: set[str], imported: Iterable[str]) -> Iterator[tuple[str, Path]]:
    """Follows import statements, so the result does not depend on what a process has loaded.

    An installed package counts only if it holds one of the `roots`.
    """
    packages = {name.partition(".")[0] for name in roots}
    waiting, seen, installed = deque([*sorted(roots), *sorted(imported)]), {"", "__main__"}, 0
    while waiting:
        if (name := waiting.popleft()) in seen or name.partition(".")[0] in _VERSIONED:
            continue
        seen.add(name)
        waiting.append(name.rpartition(".")[0])
        spec = _spec(name)
        if not (spec and spec.origin and (file := Path(spec.origin)).is_file()):
            continue
        if is_installed(file):
            if name.partition(".")[0] not in packages or installed == MOST_INSTALLED_MODULES:
                continue
            installed += 1
        elif file.is_relative_to(sysconfig.get_path("stdlib")):
            continue
        yield name, file
        if file.suffix == ".py":
            package = name if file.stem == "__init__" else name.rpartition(".")[0]
            waiting += _imports(file.read_bytes(), package)


def _spec(name: str) -> ModuleSpec | None:
    """Imports nothing, which `find_spec` does for a dotted name."""
    parent, _, last = name.rpartition(".")
    with suppress(ImportError, ValueError):
        if not parent:
            return find_spec(name) if name != "__main__" else None
        if (package := _spec(parent)) and package.submodule_search_locations:
            return PathFinder.find_spec(last, list(package.submodule_search_locations))
    return None


@cache
def _imports(source: bytes, package: str) -> list[str]:
    """The names that may be modules: in `from a import b`, both `a` and `a.b`."""
    names: list[str] = []
    with warnings.catch_warnings(action="ignore"), suppress(SyntaxError, ValueError):
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                names += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                with suppress(ImportError):
                    base = resolve_name("." * node.level + (node.module or ""), package)
                    names += [base, *(f"{base}.{alias.name}" for alias in node.names)]
    return names
