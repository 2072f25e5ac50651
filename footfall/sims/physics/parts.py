"""Finds the bodies, joints, geoms or actuators that a parameter names."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import Any

import mujoco
import numpy as np
from numpy.typing import NDArray

from footfall.core.errors import InputError, nearest

Ids = NDArray[np.intp]

_COUNTS = {"body": "nbody", "joint": "njnt", "geom": "ngeom", "actuator": "nu"}


def find_parts(model: Any, part: str, names: Sequence[str], parameter: str) -> Ids:
    """A geom also goes by its body's name, and an actuator by its joint's: many have none."""
    own = [getattr(model, part)(at).name for at in range(getattr(model, _COUNTS[part]))]
    other = [_other_name(model, part, at) for at in range(len(own))]
    found: set[int] = set()
    for name in names:
        matches = _matches(name, own) or _matches(name, other)
        if not matches and name.isdecimal() and int(name) < len(own):
            matches = [int(name)]
        if not matches:
            raise InputError(
                f"env.physics.parameters.{parameter}.of: the model has no {part} {name}"
                + nearest(name, filter(None, own + other))
            )
        found.update(matches)
    return np.array(sorted(found), np.intp)


def _matches(pattern: str, names: Sequence[str]) -> list[int]:
    exact = [at for at, name in enumerate(names) if name and name == pattern]
    return exact or [at for at, name in enumerate(names) if name and fnmatchcase(name, pattern)]


def _other_name(model: Any, part: str, at: int) -> str:
    if part == "geom":
        return str(model.body(model.geom_bodyid[at]).name)
    if part == "actuator" and model.actuator_trntype[at] == mujoco.mjtTrn.mjTRN_JOINT:
        return str(model.joint(model.actuator_trnid[at, 0]).name)
    return ""
