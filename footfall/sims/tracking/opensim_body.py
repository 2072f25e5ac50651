"""Tracking on footfall's OpenSim envs."""

from typing import Any

import numpy as np

from footfall.sims.factory import Env
from footfall.sims.prosthetics.opensim_package import load_opensim
from footfall.sims.prosthetics.walking_env import WalkingEnv
from footfall.sims.tracking.body import Body, Outcome, Pose, Values


class OpenSimBody(Body):
    is_slow = True

    def __init__(self, env: Env) -> None:
        super().__init__(env)
        assert isinstance(env.unwrapped, WalkingEnv)
        self.walker = env.unwrapped
        self._simulator = simulator = self.walker.simulator
        rotational = load_opensim().Coordinate.Rotational
        self.coordinates = list(simulator.model.getCoordinateSet())
        self.is_angle = np.array([c.getMotionType() == rotational for c in self.coordinates])

    def pose(self) -> Pose:
        state, bodies = self._simulator.state, self._simulator.skeleton.bodies.values()
        values = np.array([each.getValue(state) for each in self.coordinates])
        speeds = [each.getSpeedValue(state) for each in self.coordinates]
        places = np.array([body.getPositionInGround(state).to_numpy() for body in bodies])
        return Pose(places, values[self.is_angle], np.concatenate([values, speeds]))

    def controls(self) -> Values:
        return np.array(self._simulator.save().excitations)

    def step(self, action: Any) -> Outcome:
        outcome = super().step(action)
        # The integrator's step size cannot be restored, so each decision starts it anew.
        self._simulator.restore(self._simulator.save())
        return outcome

    def seed(self, seed: int) -> None:
        if not self.walker.is_noisy:  # else the generator is part of the state
            super().seed(seed)
