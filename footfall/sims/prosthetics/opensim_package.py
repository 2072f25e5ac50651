"""Finds the packages of the `opensim` extra, and keeps OpenSim from marking its surroundings."""

import os
import platform
import sys
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from footfall.core.errors import InputError

# Importing OpenSim rewrites these for its own visualiser, and child processes would inherit them.
_REWRITTEN = ("PATH", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH")


def missing(package: str) -> InputError:
    """The error for a package of the extra that is not installed."""
    if package == "opensim" and platform.machine() == "aarch64":
        return InputError(
            "OpenSim has no wheel for Linux on ARM: install the opensim extra on an x86_64 "
            "machine, or in a linux/amd64 container"
        )
    if package == "opensim" and sys.version_info >= (3, 14):
        return InputError(
            "OpenSim has no wheel for Python 3.14: in footfall's checkout, "
            "pip install '.[opensim]' with Python 3.13"
        )
    return InputError(f"this needs {package}: in footfall's checkout, pip install '.[opensim]'")


@cache
def load_opensim() -> Any:
    """The `opensim` module, with its log file and console messages off."""
    environment = {name: os.environ.get(name) for name in _REWRITTEN}
    try:
        import opensim
    except ImportError as error:
        if error.name == "opensim":
            raise missing("opensim") from error
        raise InputError(f"the package opensim is installed but does not load: {error}") from error
    finally:
        for name, value in environment.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
    opensim.Logger.removeFileSink()
    opensim.Logger.setLevelString("off")
    return opensim


def models_folder() -> Path:
    """The challenges' models. osim-rl is only their carrier: none of its code runs."""
    spec = find_spec("osim")
    if spec is None or spec.origin is None:
        raise missing("osim-rl")
    return Path(spec.origin).with_name("models")


def challenge_model(*, prosthetic: bool, planar: bool) -> Path:
    body = "pros_20180507" if prosthetic else "20170320"
    return models_folder() / f"gait14dof22musc_{'planar_' if planar else ''}{body}.osim"
