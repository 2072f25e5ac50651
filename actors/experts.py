"""The env's scripted experts in place of the policy, while they seed the replay."""

import numpy as np

from footfall.actors.stepping import Stepper
from footfall.core.env_config import EXPERT
from footfall.core.spaces import Floats
from footfall.sims.teachers import Teacher, teacher_for


class Experts:
    """One for each running episode. A family's expert reads its env, and needs no observation."""

    def __init__(self, stepper: Stepper, rng: np.random.Generator) -> None:
        self._stepper = stepper
        self._rng = rng
        self._teachers: dict[int, Teacher] = {}

    def begin_episode(self, slot: int) -> None:
        self._teachers.pop(slot, None)

    def decide(self, noise: float, observations: Floats) -> Floats:
        """Noise shows the learner how an expert recovers, and what a worse action is worth."""
        spaces = self._stepper.spaces
        actions = self._rng.normal(0, noise, (len(observations), spaces.action_size))
        for slot, simulator in enumerate(self._stepper.simulators):
            if simulator.running:
                if slot not in self._teachers:
                    self._teachers[slot] = teacher_for(EXPERT, simulator.build())
                    self._teachers[slot].begin()
                actions[slot] += spaces.from_env(self._teachers[slot].advise(None))
        return actions.clip(-1, 1).astype(np.float32)
