"""Takes MuJoCo's warnings, which it would print and add to a file in the working directory."""

import logging
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from footfall.core.imports import when_imported

log = logging.getLogger(__name__)

_instabilities: dict[int, str] = {}  # by the thread that was stepping
_ignoring: set[int] = set()  # threads


def listen() -> None:
    """From now on, or from when an env imports MuJoCo. Another library may take them over."""
    if "mujoco" in sys.modules:
        sys.modules["mujoco"].set_mju_user_warning(_hear)
    else:
        _await_mujoco()


def take_instability() -> str | None:
    """This thread's latest. MuJoCo resets itself when it goes unstable, with no other sign."""
    return _instabilities.pop(threading.get_ident(), None) if _instabilities else None


@contextmanager
def ignoring() -> Iterator[None]:
    """For a thread that expects instabilities, and finds them by itself."""
    _ignoring.add(threading.get_ident())
    try:
        yield
    finally:
        _ignoring.discard(threading.get_ident())


@cache
def _await_mujoco() -> None:
    when_imported("mujoco", listen)


def _hear(warning: str) -> None:
    if threading.get_ident() in _ignoring:
        return
    if "unstable" in warning:
        _instabilities[threading.get_ident()] = warning
    if "settotalmass" not in warning:  # deprecated, but Gymnasium's own HalfCheetah has it
        log.warning("MuJoCo: %s", warning)
