"""Finds a robot's files, loads the functions in them, and lists what must not change."""

import logging
import os
import runpy
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import mujoco

from footfall.core.errors import InputError, nearest
from footfall.core.robot_config import Code
from footfall.sims.named_code import find_code, in_one_line, users_lines

log = logging.getLogger(__name__)


def locate(name: str, key: str) -> Path:
    """Where an absolute path leads nowhere, the longest end of it in the working directory.

    That is where a cluster's worker has its copy, and where a project is after a move.
    """
    path = Path(name).expanduser()
    ends = range(len(path.parts) if path.is_absolute() else 1)
    places = (Path(*path.parts[start:]).absolute() for start in ends)
    if (found := next(filter(Path.is_file, places), None)) is None:
        raise InputError(f"there is no file {path.absolute()}, which env.kwargs.{key} names")
    if found != path.absolute():
        _warn_once(f"there is no {path}: using {found}")
    return found


@cache
def _warn_once(message: str) -> None:
    log.warning("%s", message)


def model_files(name: str, path: Path, model: Any) -> dict[str, Path]:
    """The XML that was asked for by `name`, and its includes, meshes and textures.

    Neither of MuJoCo's lists is whole: one lacks the includes, and the other misplaces a mesh that
    lies beside an included file.
    """
    listed = [*mujoco.mju_getXMLDependencies(str(path)), *os.fsdecode(model.paths).split("\0")]
    parts = sorted(filter(Path.is_file, (path.parent / each for each in listed)))
    return {
        os.path.normpath(Path(name).parent / os.path.relpath(part, path.parent)): part
        for part in parts
    }


@contextmanager
def blaming(doing: str) -> Iterator[None]:
    """Words any error as one line, with the last place in the user's files that it passed."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        where = f" ({lines[-1]})" if (lines := users_lines(error)) else ""
        raise InputError(f"cannot {doing}{where}: {in_one_line(error)}") from error


class Functions:
    """Runs each file once for each env, so envs on several threads share none of its globals."""

    def __init__(self) -> None:
        self.files: dict[str, Path] = {}  # by the name that was given
        self.modules: list[str] = []  # as `module:function`
        self._globals: dict[str, dict[str, Any]] = {}

    def find(self, code: Code, key: str) -> Callable[..., Any] | None:
        if not isinstance(code, str):
            return code
        place, _, name = code.rpartition(":")
        if not (place and name):
            raise InputError(f"env.kwargs.{key} takes file.py:function, not {code!r}")
        if place.endswith(".py"):
            defined = self._run(place, key)
            if name not in defined:
                functions = [each for each, value in defined.items() if callable(value)]
                raise InputError(f"{place} has no {name}{nearest(name, functions)}")
            function = defined[name]
        else:
            function = find_code(code)
            self.modules.append(code)
        if not callable(function):
            raise InputError(f"env.kwargs.{key} names {code}, which is no function")
        found: Callable[..., Any] = function
        return found

    def _run(self, name: str, key: str) -> dict[str, Any]:
        if name not in self._globals:
            self.files[name] = path = locate(name, key)
            if (folder := str(path.parent)) not in sys.path:
                sys.path.append(folder)  # for the modules beside it
            with blaming(f"load {name}"):
                self._globals[name] = runpy.run_path(str(path))
        return self._globals[name]
