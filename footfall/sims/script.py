"""What an env takes from the user's own script or notebook.

That file's text cannot stand for the env, for it also holds the call of `train`, which changes.
"""

import dis
import hashlib
import inspect
from collections.abc import Iterable, Iterator
from contextlib import suppress
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np


class Script:
    """The script's classes, functions and values that some of its classes and functions use."""

    def __init__(self, roots: Iterable[Any]) -> None:
        self.modules: set[str] = set()  # that they use, and other names
        self._texts: dict[str, str] = {}
        self._assigned: set[str] = set()  # by the env itself: its state, and no part of its rules
        self._seen: set[int] = set()
        if names := [self._text(root) for root in roots]:
            self._texts["the env's name"] = str(names)

    def hashes(self) -> dict[str, str]:
        return {
            f"{name} in your script": hashlib.sha256(text.encode()).hexdigest()
            for name, text in self._texts.items()
            if name[max(0, name.rfind(".")) :] not in self._assigned
        }

    def _text(self, value: Any) -> str:
        """Stands for `value`, and notes what it refers to."""
        if isinstance(value, ModuleType):
            self.modules.add(value.__name__)
            return value.__name__
        if isinstance(value, type | FunctionType):
            self.modules.add(value.__module__ or "")
            if value.__module__ == "__main__" and id(value) not in self._seen:
                self._seen.add(id(value))
                text = self._class(value) if isinstance(value, type) else self._function(value)
                name = value.__qualname__  # lambdas share one
                self._texts[name] = self._texts.get(name, "") + text
            return value.__qualname__
        return self._data(value)

    def _data(self, value: Any) -> str:
        match value:
            case None | int() | float() | str() | bytes() | np.generic():
                return repr(value)
            case np.ndarray() if value.dtype != object:
                return hashlib.sha256(value.tobytes()).hexdigest()
            case tuple() | list():
                return str([self._text(each) for each in value])
            case set() | frozenset():
                return str(sorted(map(self._text, value)))
            case dict():
                return self._text(list(value.items()))
            case CodeType():
                return value.co_code.hex() + self._text((value.co_consts, value.co_names))
            case property():
                return self._text(value.fget)
        if inner := inspect.getattr_static(value, "__wrapped__", None):  # a decorator's result
            return self._text(getattr(value, "__wrapped__", inner))
        return self._text(type(value))

    def _class(self, kind: type) -> str:
        members = {
            name: value
            for name, value in vars(kind).items()
            if isinstance(value, FunctionType) or not name.startswith("__")
        }
        for name, value in members.items():
            if not isinstance(value, FunctionType):
                self._texts[f"{kind.__qualname__}.{name}"] = self._text(value)
        methods = {name: each for name, each in members.items() if isinstance(each, FunctionType)}
        return self._text((kind.__bases__, methods))

    def _function(self, function: FunctionType) -> str:
        steps = list(_instructions(function.__code__))
        for step in steps:
            if step.opname == "STORE_GLOBAL":
                self._assigned.add(step.argval)
            elif step.opname == "STORE_ATTR":
                self._assigned.add(f".{step.argval}")
            elif step.opname == "IMPORT_NAME":
                self._note_module(step.argval, steps)
            elif step.opname == "LOAD_GLOBAL" and step.argval in function.__globals__:
                value = function.__globals__[step.argval]
                if isinstance(value, ModuleType):
                    self._note_module(value.__name__, steps)
                text = self._text(value)
                self._texts[step.argval] = self._texts.get(step.argval, text)
        enclosed = [function.__defaults__, function.__kwdefaults__]
        for cell in function.__closure__ or ():
            with suppress(ValueError):  # an empty one
                enclosed.append(cell.cell_contents)
        return self._text((function.__code__, enclosed))

    def _note_module(self, name: str, steps: list[dis.Instruction]) -> None:
        attributes = (step.argval for step in steps if step.opcode in dis.hasname)
        self.modules |= {name, *(f"{name}.{attribute}" for attribute in attributes)}


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)
