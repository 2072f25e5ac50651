"""A start in mid-stride, from which a learner soon finds that steps keep it up."""

import numpy as np

from footfall.core.errors import InputError
from footfall.sims.prosthetics.skeleton import Skeleton

FORWARD = "pelvis_tx"
LEG_LENGTH = 0.85  # m


def mid_stride(skeleton: Skeleton, random: np.random.Generator) -> dict[str, tuple[float, float]]:
    """Coordinates and speeds: the body rolls over one straight leg, while the other swings by."""
    if not skeleton.pelvis.getModel().getCoordinateSet().contains(FORWARD):
        raise InputError(f"moving_starts needs a model with the coordinate {FORWARD}")
    stance, swing = skeleton.legs[:: random.choice([1, -1])]
    speed, hip, knee, swinging = random.uniform((0.5, 0.1, -1.2, 1), (1.5, 0.7, -0.7, 4)).tolist()
    return {
        FORWARD: (0, speed),
        stance.hip.getName(): (0, -speed / LEG_LENGTH),
        stance.ankle.getName(): (0, speed / LEG_LENGTH),
        swing.hip.getName(): (hip, swinging),
        swing.knee.getName(): (knee, swinging),
    }
