"""Workers work in short shifts, so that a hung one is the one whose shift does not end."""

from dataclasses import dataclass, field

from footfall.core.rollouts import Frame
from footfall.core.scores import Episode

SHIFT_SECONDS = 1.0  # also the greatest age of a chunk when it is sent
SHIFT_PIXEL_BYTES = 2**22  # a larger result would go through Ray's small object store


@dataclass
class Shift:
    """What a worker did in one call."""

    episodes: list[Episode] = field(default_factory=list)
    frames: list[Frame] = field(default_factory=list)
    steps: int = 0
    stepping_seconds: float = 0.0
    waiting_seconds: float = 0.0
    usual_seconds: float = 0.0  # for one step of all its simulators
    drained: bool = False  # it has been told to stop stepping, and holds no chunk
    spent: bool = False  # it is over its memory limit, and can now be replaced without loss

    @property
    def is_over(self) -> bool:
        frames = self.frames
        full = bool(frames) and len(frames) * frames[-1].pixels.nbytes >= SHIFT_PIXEL_BYTES
        return full or self.stepping_seconds >= SHIFT_SECONDS
