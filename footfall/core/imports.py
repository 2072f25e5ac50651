"""Imports that cost less, or wait until they are needed."""

import gc
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib.machinery import ModuleSpec
from types import ModuleType


@contextmanager
def without_collections() -> Iterator[None]:
    """For large imports, in which the garbage collector takes a sixth of the time for nothing."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if not gc.get_freeze_count():  # moves what was made to the oldest generation, unscanned
            gc.freeze()
            gc.unfreeze()
        if was_enabled:
            gc.enable()


def when_imported(name: str, action: Callable[[], None]) -> None:
    """Calls `action` once the module `name` is loaded, which may be now or never."""
    if sys.modules.get(name):
        action()
    else:
        sys.meta_path.insert(0, _Watch(name, action))


class _Watch:
    """Finds one module as the other finders do, and adds an action to its loading."""

    def __init__(self, name: str, action: Callable[[], None]) -> None:
        self._name = name
        self._action = action

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name != self._name:
            return None
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in later)), None)
        if spec and spec.loader:
            load = spec.loader.exec_module

            def load_and_act(module: ModuleType) -> None:
                load(module)
                if module.__name__ == name:  # an archive has one loader for all its modules
                    self._action()

            spec.loader.exec_module = load_and_act  # type: ignore[method-assign]
        return spec
