"""Clips of the CMU motion capture database, in the HDF5 files that dm_control fitted them into."""

import hashlib
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from footfall.core.env_config import TrackingConfig
from footfall.core.errors import InputError, nearest
from footfall.sims.named_code import in_one_line
from footfall.sims.registry import CMU_HUMANOID
from footfall.sims.tracking.body import Body, Values
from footfall.sims.tracking.reference import Instant, span

_VERSIONS = {30: 2019, 31: 2020}  # by the number of tracked bodies: the later one has a face
_POSITIONS = {"position": 3, "quaternion": 4, "joints": 56}
_SPEEDS = {"velocity": 3, "angular_velocity": 3, "joints_velocity": 56}


@dataclass(frozen=True)
class Clip:
    name: str
    version: int  # of the humanoid that it was fitted to
    seconds: float  # between two frames
    positions: Values  # [frames, 63], with the joints in CMU's order
    speeds: Values  # [frames, 62]

    @property
    def steps(self) -> int:
        return len(self.positions) - 1

    @property
    def digest(self) -> str:
        parts = [self.version, self.seconds], self.positions, self.speeds
        return hashlib.sha256(b"".join(np.array(each).tobytes() for each in parts)).hexdigest()

    def require_fit(self, body: Body) -> None:
        humanoid: Any = body.env.unwrapped
        if not hasattr(humanoid, "take_cmu_pose"):
            raise InputError(
                f"the clip {self.name} is of the CMU humanoid: give --env {CMU_HUMANOID}"
            )
        if humanoid.version != self.version or abs(humanoid.dt - self.seconds) > 1e-6:
            raise InputError(
                f"the clip {self.name} is of another body or time step: give --set "
                f"env.kwargs.version={self.version} --set env.kwargs.step_seconds={self.seconds:g}"
            )

    def instants(self, config: TrackingConfig, body: Body, *, holding: bool) -> list[Instant]:
        """The frames that the settings choose; `holding` is as the humanoid takes it."""
        steps = span(config, self.steps, f"the clip {self.name}")
        humanoid: Any = body.env.unwrapped
        instants = []
        for frame in range(steps.start, steps.stop + 1):
            positions, speeds = self.positions[frame], self.speeds[frame]
            if not (np.isfinite(positions).all() and np.isfinite(speeds).all()):
                raise InputError(f"at step {frame}, the clip {self.name} is not finite")
            observation = humanoid.take_cmu_pose(positions, speeds, holding)
            instants.append(Instant.of(body, observation))
        return instants


def read_clip(name: str, file: str | None) -> Clip:
    """Reads that clip alone. dm_control's own loader fails on protobuf 7."""
    if not ((package := find_spec("dm_control")) and package.origin and find_spec("h5py")):
        raise InputError("CMU clips need dm_control and h5py: install footfall[dm-control]")
    import h5py

    shipped = Path(package.origin).parent / "locomotion/mocap/test_trajectories.h5"
    if not (path := Path(file).expanduser() if file else shipped).is_file():
        raise InputError(f"there is no file {path.absolute()}, which env.tracking.clips names")
    try:
        with h5py.File(path, "r") as clips:
            if name not in (names := list(clips)):
                if file:
                    raise InputError(f"{path} has no clip {name}{nearest(name, names)}")
                raise InputError(
                    f"dm_control ships no clip {name}, so name the full data set's file in "
                    f"env.tracking.clips{nearest(name, names)}"
                )
            walker = clips[name]["walkers/walker_0"]
            positions, speeds = (_columns(walker, each) for each in (_POSITIONS, _SPEEDS))
            if len(positions) != len(speeds):
                raise ValueError("its positions and speeds differ in number")
            version = _VERSIONS[len(walker["body_positions"]) // 3]
            return Clip(name, version, float(clips[name].attrs["dt"]), positions, speeds)
    except InputError:
        raise
    except (OSError, KeyError, TypeError, ValueError) as error:
        cause = in_one_line(error)
        raise InputError(f"{path} is no file of dm_control's CMU clips ({cause})") from error


def _columns(walker: Any, sizes: dict[str, int]) -> Values:
    for field, size in sizes.items():
        if walker[field].shape[:-1] != (size,):
            raise ValueError(f"its {field} is {walker[field].shape}, not ({size}, frames)")
    return np.concatenate([np.asarray(walker[field], np.float64) for field in sizes]).T
