"""The arrays that the compiled step works on, and their places in OpenSim's state."""

from collections.abc import Iterable
from typing import Any

import mujoco
import numpy as np

from footfall.sims.prosthetics.frame import Doubles
from footfall.sims.prosthetics.opensim_package import load_opensim
from footfall.sims.prosthetics.skeleton import Skeleton
from footfall.sims.prosthetics.twin.dynamics import advance
from footfall.sims.prosthetics.twin.generate import generate
from footfall.sims.prosthetics.twin.parts import Skeletal, State


class Engine:
    def __init__(self, model: Any, skeleton: Skeleton) -> None:
        blueprint = generate(model)
        self.parts, self.coordinates = blueprint.parts, blueprint.coordinates
        self._model, self._data = blueprint.skeleton, mujoco.MjData(blueprint.skeleton)
        self._data.qpos = blueprint.pose
        views = {
            name: getattr(self._data if hasattr(self._data, name) else self._model, name)
            for name in Skeletal._fields[3:]
        }
        order = np.array([self._model.body(name).id for name in skeleton.bodies], np.int32)
        self.bones = Skeletal(self._model._address, self._data._address, order, **views)
        muscles, free = len(skeleton.muscles), len(self.coordinates)
        self.state = State(np.zeros((3, free)), np.zeros((muscles, 3)), np.zeros(muscles))
        self.motion = np.zeros((len(order) + 1, 4, 3))

        names = list(load_opensim().createStateVariableNamesInSystemOrder(model))

        def places(owners: Iterable[Any], *variables: str) -> Any:
            paths = [owner.getAbsolutePathString() for owner in owners]
            return np.array([[names.index(f"{at}/{of}") for of in variables] for at in paths])

        self._joints = places(map(model.getCoordinateSet().get, self.coordinates), "value", "speed")
        self._legs = places(skeleton.coordinates.values(), "value", "speed")
        self._muscles = places(skeleton.muscles.values(), "activation", "fiber_length")
        self._values = np.zeros(len(names))

    def load(self, values: Doubles) -> None:
        """Takes Simbody's y. `step(0)` then works out what follows from it."""
        self._values[:] = values
        self.state.joints[:2], self.state.joints[2] = values[self._joints].T, 0
        self.state.muscles[:, :2], self.state.muscles[:, 2] = values[self._muscles], 0

    def values(self) -> Doubles:
        """Simbody's y."""
        self._values[self._joints] = self.state.joints[:2].T
        self._values[self._muscles] = self.state.muscles[:, :2]
        return self._values.copy()

    def leg_states(self) -> Doubles:
        self._values[self._joints] = self.state.joints[:2].T
        return np.asarray(self._values[self._legs])

    def step(self, substeps: int) -> float:
        return advance(self.parts, self.bones, self.state, substeps, self.motion)
