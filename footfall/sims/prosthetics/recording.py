"""Records an episode frame by frame, and writes it as a video, a gait plot and OpenSim tables."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np

from footfall.core.errors import InputError
from footfall.sims.prosthetics import motion_files
from footfall.sims.prosthetics.frame import FRAME_SECONDS
from footfall.sims.prosthetics.opensim_package import missing
from footfall.sims.prosthetics.pose import Pose
from footfall.sims.prosthetics.walking_env import WalkingEnv

VIDEO_FPS = 25


@dataclass(frozen=True)
class Recording:
    """Every frame of one episode. No method replaces a file unless `overwrite` is set."""

    env: WalkingEnv[Any]
    poses: tuple[Pose, ...]

    def write_video(self, path: str | Path, *, speed: float = 1, overwrite: bool = False) -> None:
        """An MP4 that plays at `speed` times real time."""
        try:
            import imageio_ffmpeg
        except ImportError as error:
            raise missing("imageio-ffmpeg") from error
        from footfall.sims.prosthetics.painter import HEIGHT, WIDTH

        if not 0.01 <= speed <= 100:
            raise InputError(f"a video's speed must be from 0.01 to 100, not {speed}")
        last = len(self.poses) - 1
        shown = [*np.arange(0, last, speed / (VIDEO_FPS * FRAME_SECONDS)).astype(int), last]
        with _new_file(Path(path), (".mp4",), overwrite) as draft:
            video = imageio_ffmpeg.write_frames(str(draft), (WIDTH, HEIGHT), fps=VIDEO_FPS)
            with closing(video):
                video.send(None)
                for index in shown:
                    video.send(self.env.painter.paint(self.poses[index]))

    def write_gait_plot(self, path: str | Path, *, overwrite: bool = False) -> None:
        from footfall.sims.prosthetics.gait_plot import gait_figure

        with _new_file(Path(path), (".png", ".pdf", ".svg"), overwrite) as draft:
            gait_figure(self.poses, self.env.simulator).savefig(draft)

    def write_motion(self, stem: str | Path, *, overwrite: bool = False) -> list[Path]:
        """STEM.mot (coordinates), STEM_states.sto and STEM_forces.mot (ground reactions)."""
        writers = {
            Path(f"{stem}.mot"): motion_files.write_coordinates,
            Path(f"{stem}_states.sto"): motion_files.write_states,
            Path(f"{stem}_forces.mot"): motion_files.write_ground_forces,
        }
        for path in writers:
            _check_free(path, overwrite)
        for path, write in writers.items():
            with _new_file(path, (".mot", ".sto"), overwrite) as draft:
                write(draft, self.poses, self.env.simulator)
        return list(writers)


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


def _check_free(path: Path, overwrite: bool) -> None:
    if path.exists() and not overwrite:
        raise InputError(f"{path} exists: choose another name, or ask to overwrite it")


@contextmanager
def _new_file(path: Path, suffixes: tuple[str, ...], overwrite: bool) -> Iterator[Path]:
    """A draft that takes the name `path` only once it is whole."""
    if path.suffix.lower() not in suffixes:
        raise InputError(f"{path} must end in {' or '.join(suffixes)}")
    _check_free(path, overwrite)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".", dir=path.parent) as folder:
            draft = Path(folder, path.name).absolute()
            yield draft
            draft.replace(path)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from error
