"""Finds the mirror that an env declares, and refuses one that does not fit it."""

from dataclasses import replace

import numpy as np

from footfall.core.errors import InputError
from footfall.core.mirror import Mirror
from footfall.core.spaces import Spaces
from footfall.sims.factory import Env


def with_mirror(spaces: Spaces, env: Env, name: str) -> Spaces:
    if spaces.images or spaces.discrete or spaces.tasks or spaces.remembered:
        raise InputError("env.mirror takes no images, discrete actions, tasks or env.history")
    try:
        declared = env.get_wrapper_attr("mirror")
    except AttributeError:
        declared = None
    mirror = declared() if callable(declared) else None
    if not isinstance(mirror, Mirror):
        raise InputError(
            f"env.mirror: {name} declares none. Give it, or a wrapper, a method `mirror` that "
            "returns a footfall.core.mirror.Mirror"
        )
    sizes = len(mirror.observation.sources), len(mirror.action.sources)
    if sizes != (spaces.observation_size, spaces.action_size):
        raise InputError(
            f"env.mirror: the mirror is for {sizes[0]} observed values and {sizes[1]} actions, "
            f"and {name} has {spaces.observation_size} and {spaces.action_size}"
        )
    # The map is applied to actions in [-1, 1], which is the same only if the bounds mirror too.
    bounds = np.array([spaces.action_low, spaces.action_high])
    images = np.sort(bounds[:, mirror.action.sources] * mirror.action.signs, axis=0)
    if mirror.action.phases or not np.allclose(images, bounds):
        raise InputError("env.mirror: each action's bounds must be the image of its partner's")
    return replace(spaces, mirror=mirror)
