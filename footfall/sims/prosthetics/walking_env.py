"""What both challenges share: decisions over several frames, the reward terms, saving, pictures."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import gymnasium
import numpy as np
from numpy.typing import NDArray
from pydantic import ValidationError

from footfall.core.errors import InputError
from footfall.core.wire import from_plain, to_plain
from footfall.sims.prosthetics.features import TASK_NAMES, Features
from footfall.sims.prosthetics.frame import FRAME_SECONDS, Detail, Doubles
from footfall.sims.prosthetics.opensim_package import challenge_model, load_opensim
from footfall.sims.prosthetics.pose import Pose
from footfall.sims.prosthetics.settings import WalkingSettings
from footfall.sims.prosthetics.shaping import Move
from footfall.sims.prosthetics.simulator import BodyState, Simulator
from footfall.sims.prosthetics.stride import mid_stride
from footfall.sims.prosthetics.tasks import Task, Task2018

if TYPE_CHECKING:
    from footfall.sims.prosthetics.painter import Painter


@dataclass
class _Clock:
    """Counts since the reset or the last change of target."""

    decisions: int = 0
    frames: int = 0


class WalkingEnv[TaskT: Task](gymnasium.Env[Doubles, NDArray[np.float32]], ABC):
    """A step is one decision: muscle excitations in [0, 1], in the order of `muscle_names`."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 25}  # noqa: RUF012 (Gymnasium's)
    task_type: type[TaskT]
    task: TaskT

    def __init__(
        self,
        settings: WalkingSettings,
        render_mode: str | None,
        *,
        prosthetic: bool,
        frames: int,
        any_heading: bool,
        detail: Detail | None,
        extra_names: tuple[str, ...] = (),
    ) -> None:
        if render_mode not in (None, "rgb_array"):
            raise InputError(f"env argument render_mode={render_mode!r}: only rgb_array exists")
        self.render_mode = render_mode
        self.metadata = self.metadata | {"render_fps": 1 / (FRAME_SECONDS * settings.frame_skip)}
        self._settings = settings
        self.frame_skip = settings.frame_skip
        self.max_frames = settings.max_frames or frames
        load_opensim()  # before the models, so that a platform without it is told so
        if settings.model is None:
            path = challenge_model(prosthetic=prosthetic, planar=settings.planar)
        else:
            path = Path(settings.model).expanduser().absolute()
        self.simulator = self._new_simulator(path, detail)
        self._features = Features(self.simulator, any_heading=any_heading)
        self._clock = _Clock()
        self.frame_listeners: list[Callable[[], None]] = []  # called after each frame

        self.feature_names = (*self._features.body_names, *extra_names, *TASK_NAMES)
        self.muscle_names = tuple(self.simulator.skeleton.muscles)
        features, muscles = len(self.feature_names), len(self.muscle_names)
        self.observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (features,), np.float64)
        self.action_space = gymnasium.spaces.Box(0, 1, (muscles,), np.float32)

    def _new_simulator(self, path: Path, detail: Detail | None) -> Simulator:
        return Simulator(path, self._settings.accuracy, detail)

    @abstractmethod
    def _new_task(self) -> TaskT: ...

    @abstractmethod
    def _shape(self, move: Move) -> float | None:
        """The frame's shaping reward, or None where the env reward is trained on."""

    def _extra_features(self) -> Doubles:
        return np.empty(0)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Doubles, dict[str, Any]]:
        """`options={"state": saved}` starts from what `save_state` gave."""
        super().reset(seed=seed)
        if options and "state" in options:
            return self.restore_state(options["state"]), {}
        # Nothing is drawn without the setting, so that a seed keeps its targets.
        if (share := self._settings.moving_starts) and self.np_random.random() < share:
            self.simulator.place(0, mid_stride(self.simulator.skeleton, self.np_random))
        else:
            self.simulator.reset()
        self.task = self._new_task()
        self._clock = _Clock()
        return self._observe(), {}

    def step(
        self, action: NDArray[np.float32]
    ) -> tuple[Doubles, float, bool, bool, dict[str, Any]]:
        settings, simulator, task = self._settings, self.simulator, self.task
        action_norm = self._excite(action)
        first, changes = simulator.frame.index, task.changes
        env_reward = shaping_reward = 0.0
        for _ in range(settings.frame_skip):
            before, frame = simulator.frame, simulator.advance()
            reward = task.score(frame)
            changed = task.changes > changes
            if changed:
                self._clock = _Clock()
            self._clock.frames += 1
            shaped = self._shape(Move(before, frame, task.target, self._clock.frames, action_norm))
            env_reward += reward
            shaping_reward += reward if shaped is None else shaped
            for listener in self.frame_listeners:
                listener()
            if changed or frame.fell or self.out_of_time:
                break
        self._clock.decisions += 1
        info = {
            "env_reward": env_reward,
            "shaping_reward": shaping_reward - settings.fall_penalty * frame.fell,
            "fell": frame.fell,
            "frame_count": frame.index - first,
            "target_changed": changed,
            "target_changes": task.changes,
        }
        truncated = self.out_of_time and not frame.fell
        return self._observe(), env_reward, frame.fell, truncated, info

    def _excite(self, action: NDArray[np.float32]) -> float:
        """Hand the action to the muscles, and give its norm."""
        excitations = np.asarray(action, np.float64)
        if excitations.shape != self.action_space.shape or not np.isfinite(excitations).all():
            raise ValueError(f"an action is {len(self.muscle_names)} finite numbers, not {action}")
        excitations = excitations.clip(0, 1)
        norm = math.sqrt(excitations @ excitations)
        if noise := self._settings.excitation_noise:
            excitations = self.np_random.normal(excitations, noise).clip(0, 1)
        self.simulator.excite(excitations.tolist())
        return norm

    def _observe(self) -> Doubles:
        body, task = self._features.read(self.task.target, self._clock.decisions)
        return np.concatenate([body, self._extra_features(), task])

    def save_state(self) -> dict[str, Any]:
        """Everything that the rest of the episode depends on, as JSON values.

        OpenSim hides its integrator's step size, so saving restarts the integrator just as
        restoring does. The episode then goes on exactly as each restored copy will.
        """
        self._require_reset()
        body = self.simulator.save()
        self.simulator.restore(body)
        return {
            "body": to_plain(body),
            "task": to_plain(self.task),
            "clock": to_plain(self._clock),
            "random": self.np_random.bit_generator.state,
        }

    def restore_state(self, saved: Mapping[str, Any]) -> Doubles:
        """Go back to a saved state, and give the observation there."""
        random = np.random.PCG64()
        try:
            body = from_plain(BodyState, saved["body"])
            task = from_plain(self.task_type, saved["task"])
            clock = from_plain(_Clock, saved["clock"])
            random.state = saved["random"]
        except (KeyError, TypeError, ValidationError) as error:
            raise InputError("this is no state that this kind of env saved") from error
        self.simulator.restore(body)
        self.task, self._clock = task, clock
        self.np_random.bit_generator.state = random.state
        return self._observe()

    def take_pose(self, decision: int, coordinates: Mapping[str, tuple[float, float]]) -> Doubles:
        """Puts the body where a measured motion is at that decision, and gives the observation."""
        self._require_reset()
        self.simulator.place(decision * self.frame_skip, coordinates)
        if isinstance(self.task, Task2018):  # a change of target would cut a decision short
            self.task.targets = {0: self.task.target}
        self._clock = _Clock(decision, decision * self.frame_skip)
        return self._observe()

    @property
    def out_of_time(self) -> bool:
        return self.simulator.frame.index >= self.max_frames

    def joint_positions(self) -> Doubles:
        """The model's coordinates, in Simbody's order."""
        return np.array(self.simulator.state.getQ().to_numpy())

    def pose(self) -> Pose:
        self._require_reset()
        return Pose.read(self.simulator, self.task.target)

    def _require_reset(self) -> None:
        if not hasattr(self, "task"):
            raise gymnasium.error.ResetNeeded("reset the env first")

    @cached_property
    def painter(self) -> Painter:
        from footfall.sims.prosthetics.painter import Painter

        return Painter(self.simulator)

    def render(self) -> Any:
        return None if self.render_mode is None else self.painter.paint(self.pose())
