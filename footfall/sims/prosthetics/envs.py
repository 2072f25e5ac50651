"""`footfall/Prosthetics-v0` and `footfall/LearnToMove-v0`."""

import cmath
from typing import Any

import numpy as np

from footfall.sims.prosthetics.frame import Doubles
from footfall.sims.prosthetics.settings import LearnToMoveSettings, ProstheticsSettings
from footfall.sims.prosthetics.shaping import DETAILS_2018, SHAPINGS_2018, Move, tracking
from footfall.sims.prosthetics.targets import draw_targets
from footfall.sims.prosthetics.tasks import DIFFICULTIES, Task2018, Task2019
from footfall.sims.prosthetics.walking_env import WalkingEnv

_ROUND_FRAMES = {1: 300, 2: 1000}
# Where the target field is observed: metres ahead of the pelvis, and to its left.
_FIELD_POINTS = [complex(x, y) for x in range(-5, 6) for y in range(-5, 6)]
_FIELD_NAMES = tuple(
    f"field.{part}.{point.real:.0f}.{point.imag:.0f}"
    for part in ("forward", "left")
    for point in _FIELD_POINTS
)


class ProstheticsEnv(WalkingEnv[Task2018]):
    """NeurIPS 2018, AI for Prosthetics. Its arguments are the fields of `ProstheticsSettings`."""

    task_type = Task2018

    def __init__(self, render_mode: str | None = None, **kwargs: Any) -> None:
        self.settings = settings = ProstheticsSettings.parse(kwargs)
        super().__init__(
            settings,
            render_mode,
            prosthetic=settings.prosthetic,
            frames=_ROUND_FRAMES[settings.round],
            any_heading=False,
            detail=DETAILS_2018.get(settings.shaping),
        )

    def _new_task(self) -> Task2018:
        targets = draw_targets(self.settings, self.max_frames, self.np_random)
        return Task2018(self.settings.round, targets, targets[0])

    def _shape(self, move: Move) -> float | None:
        name = self.settings.shaping
        return None if name is None else SHAPINGS_2018[name](move, self.settings)


class LearnToMoveEnv(WalkingEnv[Task2019]):
    """NeurIPS 2019, Learn to Move. Its arguments are the fields of `LearnToMoveSettings`."""

    task_type = Task2019

    def __init__(self, render_mode: str | None = None, **kwargs: Any) -> None:
        self.settings = settings = LearnToMoveSettings.parse(kwargs)
        super().__init__(
            settings,
            render_mode,
            prosthetic=False,
            frames=DIFFICULTIES[settings.difficulty].frames,
            any_heading=True,
            detail="loads",
            extra_names=_FIELD_NAMES if settings.observe_field else (),
        )

    def _new_task(self) -> Task2019:
        seed = int(self.np_random.integers(2**32))
        position = self.simulator.frame.position
        return Task2019.start(self.settings.difficulty, self.max_frames, seed, position)

    def _shape(self, move: Move) -> float | None:
        return None if self.settings.shaping is None else tracking(move, self.settings)

    def _extra_features(self) -> Doubles:
        if not self.settings.observe_field:
            return super()._extra_features()
        ahead = cmath.rect(1, self.simulator.facing())
        position, field = self.simulator.frame.position, self.task.field
        seen = np.array([field.at(position + ahead * point) for point in _FIELD_POINTS]) / ahead
        return np.concatenate([seen.real, seen.imag])
