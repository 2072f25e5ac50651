"""`footfall/HopperParams-v0`: Gymnasium's Hopper, with physics that differ in each episode."""

import math
from collections.abc import Sequence
from typing import Any

from gymnasium.envs.mujoco.hopper_v5 import HopperEnv

from footfall.core.errors import InputError, nearest
from footfall.core.physics_config import ParameterConfig, PhysicsConfig
from footfall.sims.factory import Env
from footfall.sims.physics.env import Physics

PARAMETERS = {
    "damping": ParameterConfig(range=(0.5, 3)),
    "friction": ParameterConfig(range=(0.2, 1)),
    "mass": ParameterConfig(of=("torso",), range=(2, 15)),
    "power": ParameterConfig(range=(100, 300)),
    "restitution": ParameterConfig(range=(0.01, 0.3)),  # a soft contact always gives some back
}
CASES = {2: ("friction", "mass"), 5: tuple(PARAMETERS)}


def hopper_params(**arguments: Any) -> Env:
    """Takes `parameters`, `observe`, `observation_noise`, and Hopper-v5's arguments."""
    config = take_physics(arguments)
    del arguments["parameters"], arguments["observe"]
    env: Env = HopperEnv(**arguments)
    return Physics(env, config) if config.parameters or config.observation_noise else env


hopper_params.metadata = HopperEnv.metadata  # type: ignore[attr-defined]


def take_physics(arguments: dict[str, Any]) -> PhysicsConfig:
    """The physics that the arguments ask for. What it leaves in them gives the plain Hopper."""
    names = _names(arguments.pop("parameters", 5))
    observe, noise = arguments.pop("observe", True), arguments.pop("observation_noise", 0.0)
    if not (isinstance(noise, int | float) and 0 <= noise < math.inf):
        raise InputError(f"observation_noise is a σ of 0 or more, and cannot be {noise!r}")
    arguments |= {"parameters": (), "observe": False}
    return PhysicsConfig({name: PARAMETERS[name] for name in names}, bool(observe), noise)


def _names(chosen: Any) -> Sequence[str]:
    if isinstance(chosen, int) and chosen in CASES:
        return CASES[chosen]
    names = [chosen] if isinstance(chosen, str) else chosen
    if not isinstance(names, list | tuple):
        raise InputError(f"parameters is 2, 5 or a list of names, and cannot be {chosen!r}")
    for name in map(str, names):
        if name not in PARAMETERS:
            raise InputError(f"Hopper has no parameter {name}{nearest(name, PARAMETERS)}")
    return names
