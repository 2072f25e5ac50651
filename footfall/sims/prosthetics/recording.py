"""Records an episode frame by frame, and writes it as a video, a gait plot and OpenSim tables."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gymnasium

from footfall.core.errors import InputError
from footfall.core.files import OutputFile, ending_in
from footfall.sims.prosthetics import motion_files
from footfall.sims.prosthetics.frame import FRAME_SECONDS
from footfall.sims.prosthetics.pose import Pose
from footfall.sims.prosthetics.walking_env import WalkingEnv
from footfall.sims.rendering import pace
from footfall.sims.video import VIDEO_SUFFIXES, encode


@dataclass(frozen=True)
class Recording:
    """Every frame of one episode. No method replaces a file unless `overwrite` is set."""

    env: WalkingEnv[Any]
    poses: tuple[Pose, ...]

    def write_video(self, path: str | Path, *, speed: float = 1, overwrite: bool = False) -> None:
        """An MP4 or a GIF that plays at `speed` times real time."""
        stride, fps = pace(1 / FRAME_SECONDS, speed)
        shown = [*self.poses[:-1:stride], self.poses[-1]]
        with _output(path, VIDEO_SUFFIXES, overwrite).staged() as draft:
            encode(map(self.env.painter.paint, shown), fps, draft)

    def write_gait_plot(self, path: str | Path, *, overwrite: bool = False) -> None:
        from footfall.sims.prosthetics.gait_plot import gait_figure

        with _output(path, (".png", ".pdf", ".svg"), overwrite).staged() as draft:
            gait_figure(self.poses, self.env.simulator).savefig(draft)

    def write_motion(self, stem: str | Path, *, overwrite: bool = False) -> list[Path]:
        """STEM.mot (coordinates), STEM_states.sto and STEM_forces.mot (ground reactions)."""
        writers = {
            f"{stem}.mot": motion_files.write_coordinates,
            f"{stem}_states.sto": motion_files.write_states,
            f"{stem}_forces.mot": motion_files.write_ground_forces,
        }
        files = [_output(path, (".mot", ".sto"), overwrite) for path in writers]
        for file, write in zip(files, writers.values(), strict=True):
            with file.staged() as draft:
                write(draft, self.poses, self.env.simulator)
        return [file.path for file in files]


class RecordGait(gymnasium.Wrapper[Any, Any, Any, Any], gymnasium.utils.RecordConstructorArgs):
    """Keeps every frame since the last reset, without changing the episode."""

    def __init__(self, env: gymnasium.Env[Any, Any]) -> None:
        gymnasium.utils.RecordConstructorArgs.__init__(self)
        super().__init__(env)
        if not isinstance(env.unwrapped, WalkingEnv):
            raise InputError(f"a gait is recorded from an OpenSim env, not from {env.unwrapped}")
        self._walker = env.unwrapped
        self._poses: list[Pose] = []
        self._walker.frame_listeners.append(self._keep_frame)

    def _keep_frame(self) -> None:
        pose = self._walker.pose()
        if self._poses and pose.frame.index != self._poses[-1].frame.index + 1:
            self._poses.clear()  # a state was restored
        self._poses.append(pose)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        result = super().reset(seed=seed, options=options)
        self._poses = [self._walker.pose()]
        return result

    @property
    def recording(self) -> Recording:
        if len(self._poses) < 2:
            raise InputError("nothing is recorded yet: reset the env and take a step")
        return Recording(self._walker, tuple(self._poses))

    def stop(self) -> None:
        """Leave the env as it was before it was wrapped."""
        self._walker.frame_listeners.remove(self._keep_frame)


def record(
    env: gymnasium.Env[Any, Any], act: Callable[[Any], Any], *, seed: int | None = None
) -> Recording:
    """One episode of `env` under `act(observation)`."""
    recorder = RecordGait(env)
    try:
        observation, _ = recorder.reset(seed=seed)
        terminated = truncated = False
        while not (terminated or truncated):
            observation, _, terminated, truncated, _ = recorder.step(act(observation))
    finally:
        recorder.stop()
    return recorder.recording


def _output(path: str | Path, suffixes: tuple[str, ...], overwrite: bool) -> OutputFile:
    path = ending_in(path, suffixes)
    if path.exists() and not overwrite:  # the guard's own words name the command's option
        raise InputError(f"{path} exists: choose another name, or ask to overwrite it")
    return OutputFile(path, force=overwrite)
