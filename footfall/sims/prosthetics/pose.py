"""What pictures, plots and motion files know of the body at one instant."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from footfall.sims.prosthetics.frame import FRAME_SECONDS, Doubles, Frame
from footfall.sims.prosthetics.simulator import Simulator


@dataclass(frozen=True)
class Pose:
    frame: Frame
    target: complex
    facing: float
    placements: Doubles  # [bodies, 3, 4], from each body's frame to the ground's
    muscle_paths: tuple[Doubles, ...]  # each [points, 3]
    activations: Doubles  # [muscles]
    ground_reactions: Doubles  # [legs, 6]: force, then torque about the origin
    coordinates: Doubles  # in the model's order; rad or m
    state_variables: Doubles  # in the model's order

    @classmethod
    def read(cls, simulator: Simulator, target: complex) -> Self:
        state, skeleton, model = simulator.state, simulator.skeleton, simulator.model
        bodies = skeleton.bodies.values()
        return cls(
            simulator.frame,
            target,
            simulator.facing(),
            np.array([placement(body.getTransformInGround(state)) for body in bodies]),
            tuple(_path(muscle, state) for muscle in skeleton.muscles.values()),
            np.array(simulator.activations()),
            np.array(simulator.ground_reactions()),
            np.array([coordinate.getValue(state) for coordinate in model.getCoordinateSet()]),
            model.getStateVariableValues(state).to_numpy(),
        )

    @property
    def seconds(self) -> float:
        return self.frame.index * FRAME_SECONDS


def placement(transform: Any) -> Doubles:
    """A Simbody transform as a [3, 4] matrix."""
    rotation, shift = transform.R(), transform.p()
    return np.array([[*(rotation.get(i, j) for j in range(3)), shift.get(i)] for i in range(3)])


def _path(muscle: Any, state: Any) -> Doubles:
    if not muscle.hasVisualPath():
        return np.empty((0, 3))
    path = muscle.getGeometryPath().getCurrentPath(state)
    points = [path.get(i).getLocationInGround(state).to_numpy() for i in range(path.getSize())]
    return np.array(points)
