"""Makes a video file of a rollout's frames."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from footfall.core.rollouts import Frame
from footfall.sims.video import encode


def write_video(path: Path, frames: Iterator[Frame]) -> None:
    """A pool's `screen`, once it is given a path. Writes nothing if there is no frame."""
    if first := next(frames, None):
        encode((frame.pixels for frame in chain([first], frames)), first.fps, path)
