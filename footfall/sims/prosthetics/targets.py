"""The target velocities of the 2018 challenge, and the variants that its winner trained on."""

import cmath
import math

import numpy as np
from numpy.typing import NDArray

from footfall.sims.prosthetics.settings import ProstheticsSettings

ROUND_1_SPEED = 3.0
START_SPEED = 1.25
MEAN_GAP = 300  # frames between changes
SPEED_STEP = 0.5  # the largest change, in m/s
HEADING_STEP = math.pi / 8
BINNED_CHANGES = 3  # as many as an episode of round 2 has


def draw_targets(
    settings: ProstheticsSettings, frames: int, rng: np.random.Generator
) -> dict[int, complex]:
    """An episode's targets, by the frame at which each takes over."""
    fixed = ROUND_1_SPEED if settings.round == 1 else settings.speed
    if fixed is not None:
        return {0: complex(fixed)}

    starts = [0]
    while (start := starts[-1] + max(1, int(rng.poisson(MEAN_GAP)))) <= frames:
        starts.append(start)
    starts = starts[:1] + starts[1:][: settings.max_changes]

    # Changes of speed and of heading, as shares of the largest.
    steps = rng.uniform(-1, 1, (2, len(starts)))
    if settings.targets == "extreme":
        steps = np.copysign(1.0, steps)
    elif settings.targets == "binned" and (count := min(len(starts) - 1, BINNED_CHANGES)):
        steps[0, 1 : count + 1] = _steps_into_a_bin(count, settings.speed_bins, rng)
    steps[:, 0] = 0
    speeds = (START_SPEED + SPEED_STEP * steps[0].cumsum()).clip(*settings.speed_limits)
    headings = HEADING_STEP * steps[1].cumsum()
    return dict(zip(starts, map(cmath.rect, speeds, headings), strict=True))


def _steps_into_a_bin(count: int, bins: int, rng: np.random.Generator) -> NDArray[np.float64]:
    """Steps in [−1, 1] whose sum is equally likely to lie in each bin of [−count, count].

    Left alone, the sum is seldom near its limits, so the fastest and slowest gaits go unpractised.
    """
    wanted = rng.integers(bins)
    while True:
        candidates = rng.uniform(-1, 1, (1024, count))
        hits = candidates[np.floor((candidates.mean(1) + 1) / 2 * bins) == wanted]
        if len(hits):
            return np.asarray(hits[0])
