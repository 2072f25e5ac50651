"""The arguments of the env that is made from a user's own MuJoCo XML."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from footfall.core.setting import Section, setting

ROBOT = "footfall/Robot-v0"
CODE_KEYS = ("reward", "observe", "reset", "fall", "end")  # the arguments that name functions

Code = str | Callable[..., Any] | None  # `file.py:function` or `module:function`


@dataclass(frozen=True)
class RobotConfig(Section):
    """`docs/own_robot.md` describes each."""

    xml_file: str
    reward: Code
    reward_kwargs: dict[str, Any] = field(default_factory=dict)
    frame_skip: int | None = setting(None, "Unset: about 50 actions a second.", ge=1)
    action_range: float | dict[str, tuple[float, float]] | None = None
    observations: tuple[str, ...] = ("posture", "qvel", "act", "sensordata")
    observe: Code = None
    keyframe: str | None = None
    reset_noise: float = setting(0.01, "On joints' positions and velocities, uniform.", ge=0)
    reset: Code = None
    min_height: dict[str, float] = field(default_factory=dict)  # metres, by body
    max_tilt: dict[str, float] = field(default_factory=dict)  # degrees
    no_touch: tuple[str, ...] = ()
    fall: Code = None
    end: Code = None
    render_mode: str | None = None
    camera_name: str | None = None
    default_camera_config: dict[str, Any] | None = None
    width: int = setting(480, "Of a frame.", ge=1, le=8192)
    height: int = setting(480, "Of a frame.", ge=1, le=8192)


def code_in(kwargs: Mapping[str, Any]) -> dict[str, str]:
    """The arguments that would make a robot run code."""
    named = {key: kwargs.get(key) for key in CODE_KEYS}
    return {key: code for key, code in named.items() if isinstance(code, str) and ":" in code}


def is_robot(env_id: object) -> bool:
    return str(env_id).rpartition(":")[2] == ROBOT
