"""The envs' keyword arguments."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Literal, Self

from pydantic import ValidationError

from footfall.core.errors import InputError, nearest
from footfall.core.setting import Section, setting
from footfall.core.wire import from_plain


@dataclass(frozen=True)
class WalkingSettings(Section):
    model: str | None = setting(None, "Your own `.osim` file, in place of the challenge's body.")
    planar: bool = setting(False, "Use the challenge's body that is held in the sagittal plane.")
    frame_skip: int = setting(4, "Frames of 0.01 s that a decision lasts, at most.", ge=1)
    max_frames: int | None = setting(None, "Frames in an episode; null is the challenge's.", ge=1)
    accuracy: float = setting(5e-5, "The integrator's accuracy.", ge=1e-12, lt=1)
    fall_penalty: float = setting(0.0, "Taken from the shaping reward at a fall.", ge=0)
    excitation_noise: float = setting(0.0, "σ of seeded noise on each decision.", ge=0, le=1)
    moving_starts: float = setting(
        0.0, "The share of episodes that start in mid-stride.", ge=0, le=1
    )

    def __post_init__(self) -> None:
        if self.model is not None and self.planar:
            raise InputError("planar chooses among the challenge's bodies: leave it out with model")

    @classmethod
    def parse(cls, kwargs: Mapping[str, Any]) -> Self:
        names = [field.name for field in fields(cls)]
        for name in kwargs:
            if name not in names:
                raise InputError(f"the env has no argument {name}{nearest(name, names)}")
        try:
            return from_plain(cls, kwargs)
        except ValidationError as error:
            first = error.errors()[0]
            if not first["loc"]:
                raise InputError(str(first["ctx"]["error"])) from None
            name = str(first["loc"][0])
            raise InputError(f"env argument {name}={kwargs[name]!r}: {first['msg']}") from None


@dataclass(frozen=True)
class ProstheticsSettings(WalkingSettings):
    round: Literal[1, 2] = setting(2, "The round whose reward and episode length apply.")
    prosthetic: bool = setting(True, "False gives the challenge's body with both legs.")
    speed: float | None = setting(
        None, "A fixed target straight ahead, in m/s, in place of round 2's.", ge=-10, le=10
    )
    targets: Literal["random", "binned", "extreme"] = setting(
        "random", "How round 2's changes of target are drawn."
    )
    max_changes: int | None = setting(None, "The most changes of target in an episode.", ge=0)
    speed_bins: int = setting(10, "Bins that `binned` targets fill evenly.", ge=1, le=20)
    speed_limits: tuple[float, float] = setting(
        (-0.25, 2.75), "The clamp on a changing target's speed, in m/s."
    )
    shaping: Literal["sprint", "fixed_speed", "round_2", "follow"] | None = setting(
        None, "The reward to train on; null is the env reward."
    )
    action_floor: float = setting(0.75, "Excitations with a smaller norm save nothing.", ge=0)
    # Both simulators take every argument, so that one config serves the two.
    substeps: int = setting(
        10, "The twin's steps in a frame, in place of `accuracy`.", ge=2, le=1000
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.round == 1 and self.speed is not None:
            raise InputError("round 1's target is always 3 m/s: leave out speed, or use round 2")
        if self.speed_limits[0] > self.speed_limits[1]:
            raise InputError(f"speed_limits {list(self.speed_limits)} must be [lowest, highest]")


@dataclass(frozen=True)
class LearnToMoveSettings(WalkingSettings):
    difficulty: Literal[1, 2, 3] = setting(3, "Goals straight ahead, within ±90°, or anywhere.")
    observe_field: bool = setting(False, "Add the 11 × 11 target velocities around the pelvis.")
    shaping: Literal["tracking"] | None = setting(
        None, "The reward to train on; null is the env reward."
    )
    penalty_weight: float = setting(1.0, "`tracking`: c, the weight of both penalties.", ge=0)
    velocity_weight: float = setting(1.0, "`tracking`: cv, for the velocity error.", ge=0)
    effort_weight: float = setting(1.0, "`tracking`: cm, for the squared activations.", ge=0)
