"""What rewards know of the body at one instant."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

Doubles = NDArray[np.float64]

FRAME_SECONDS = 0.01
FALL_HEIGHT = 0.6  # m, of the pelvis
CONTACT_LOAD = 0.05  # body weights; a foot that carries more is on the ground

# Head, shanks and knees; head and feet; or the feet's loads.
Detail = Literal["posture", "balance", "loads"]


@dataclass(slots=True)
class Frame:
    index: int  # frames since the reset
    position: complex  # of the pelvis
    height: float
    velocity: complex
    effort: float  # the sum of squared activations
    # The rest is read only for a reward that asks for it. Pairs are right, then left.
    head: complex = 0j  # its position
    shanks: tuple[float, ...] = ()  # forward positions
    knees: tuple[float, ...] = ()  # angles; positive is overextended
    feet: tuple[complex, ...] = ()  # the ankles' positions
    loads: tuple[float, ...] = ()  # upward ground forces, in body weights

    @property
    def fell(self) -> bool:
        return self.height < FALL_HEIGHT
