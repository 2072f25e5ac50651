"""Imports the code that a setting names."""

import importlib
import sys
import sysconfig
import traceback
from pathlib import Path
from typing import Any

from footfall.core.errors import InputError, nearest


def find_code(name: str) -> Any:
    """The object that `module:name` means; a bare name is one of Gymnasium's wrappers."""
    module_name, _, attribute = name.rpartition(":")
    module = import_module(module_name or "gymnasium.wrappers")
    if not hasattr(module, attribute):
        raise InputError(f"{module.__name__} has no {attribute}{nearest(attribute, dir(module))}")
    return getattr(module, attribute)


def import_module(module: str) -> Any:
    if module == "__main__":
        raise InputError("workers cannot import __main__: move that code into a module of its own")
    if (here := str(Path.cwd())) not in sys.path:
        sys.path.insert(0, here)  # as `python -m` does; an installed command does not
    try:
        return importlib.import_module(module)
    except Exception as error:
        raise InputError(f"cannot import {module}: {in_one_line(error)}") from error


def users_lines(error: BaseException) -> list[str]:
    """Where an error passed through code that is neither footfall's nor installed."""
    return [
        f"{file}, line {line}"
        for frame, line in traceback.walk_tb(error.__traceback__)
        if not str(frame.f_globals.get("__name__")).startswith("footfall.")
        and (file := Path(frame.f_code.co_filename)).is_file()
        and not (is_installed(file) or file.is_relative_to(sysconfig.get_path("stdlib")))
    ]


def is_installed(file: Path) -> bool:
    return bool({"site-packages", "dist-packages"} & set(file.parts))


def in_one_line(error: Exception) -> str:
    return f"{type(error).__name__}: {' '.join(str(error).split())}"
