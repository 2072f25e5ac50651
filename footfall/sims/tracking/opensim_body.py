"""Tracking on footfall's OpenSim envs."""

from typing import Any

import numpy as np

from footfall.sims.factory import Env
from footfall.sims.prosthetics.opensim_package import load_opensim
from footfall.sims.prosthetics.walking_env import WalkingEnv
from footfall.sims.states import State
from footfall.sims.tracking.body import Body, Carried, Outcome, Pose, Values


class OpenSimBody(Body):
    is_slow = True

    def __init__(self, env: Env) -> None:
        super().__init__(env)
        assert isinstance(env.unwrapped, WalkingEnv)
        self.walker = env.unwrapped
        self._simulator = simulator = self.walker.simulator
        self._generator: np.random.Generator | None = None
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

    def forget(self, seed: int) -> None:
        """Its state is all that there is."""

    def save(self) -> State:
        self._take_generator()
        return super().save()

    def restore(self, state: State, carried: Carried | None = None) -> Any:
        self._take_generator()
        return super().restore(state)

    def step(self, action: Any) -> Outcome:
        self._take_generator()
        outcome = super().step(action)
        # The integrator's step size cannot be restored, so each decision starts it anew.
        self._simulator.restore(self._simulator.save())
        return outcome

    def seed(self, seed: int) -> None:
        self._generator = self.walker.np_random
        super().seed(seed)

    def _take_generator(self) -> None:
        """That of the excitations' noise is part of the state, so a reset's seed must not last."""
        if self._generator is not None:
            self.walker.np_random, self._generator = self._generator, None
