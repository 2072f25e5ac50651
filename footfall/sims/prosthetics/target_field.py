"""The 2019 challenge's field of target velocities, which flows into a goal on the ground."""

import cmath
import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

GOAL_DISTANCES = (5.0, 7.0)  # m from the last goal
DWELL_SECONDS = (2.0, 4.0)
SPEEDS = (0.8, 1.8)  # m/s
SLOWING_RADIUS = 1.0  # m
# The field is sampled on a square grid and interpolated, which rounds it off near the goal.
GRID_SPACING = 0.5  # m
GRID_REACH = 40  # nodes on each side of the centre


@dataclass(frozen=True)
class TargetField:
    goal: complex
    centre: complex  # where the walker was when the goal was set
    bearing: float  # of the goal, from the one before
    phase: float  # of the wave in speed along the way
    dwell: float  # seconds that the walker must stay at the goal

    @classmethod
    def draw(
        cls,
        rng: np.random.Generator,
        max_turn: float,
        walker: complex,
        last: "TargetField | None" = None,
    ) -> "TargetField":
        origin, bearing = (walker, 0.0) if last is None else (last.goal, last.bearing)
        distance = rng.uniform(*GOAL_DISTANCES)
        bearing += rng.uniform(-max_turn, max_turn)
        goal = origin + cmath.rect(distance, bearing)
        return cls(
            goal, walker, bearing, rng.uniform(-math.pi, math.pi), rng.uniform(*DWELL_SECONDS)
        )

    def at(self, point: complex) -> complex:
        """The velocity at a point of the ground; beyond the grid, that at its edge."""
        nodes = (point - self.centre) / GRID_SPACING
        row, down = _cell(nodes.real)
        column, across = _cell(nodes.imag)
        node = self._grid.item
        near = node(row, column) * (1 - across) + node(row, column + 1) * across
        far = node(row + 1, column) * (1 - across) + node(row + 1, column + 1) * across
        return near * (1 - down) + far * down

    @cached_property
    def _grid(self) -> NDArray[np.complex128]:
        line = GRID_SPACING * np.arange(-GRID_REACH, GRID_REACH + 1)
        to_goal = self.goal - (self.centre + line[:, None] + 1j * line)
        distance, way = np.abs(to_goal), abs(self.goal - self.centre)
        outside = np.maximum(distance, SLOWING_RADIUS)
        low, high = SPEEDS
        wave = (high + low) / 2 + (high - low) / 2 * np.sin(self.phase + math.tau * outside / way)
        speed = np.where(distance > way + SLOWING_RADIUS, high, wave)
        return np.asarray(speed * to_goal / outside)


def _cell(nodes: float) -> tuple[int, float]:
    """Along one axis: the index of the node below, and the share of the way to the next."""
    place = min(max(nodes + GRID_REACH, 0), 2 * GRID_REACH)
    index = min(int(place), 2 * GRID_REACH - 1)
    return index, place - index
