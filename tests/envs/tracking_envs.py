"""Hoppers that keep something outside MuJoCo's state, and wrappers that change actions."""

import gymnasium as gym
import numpy as np
from gymnasium.envs.mujoco.hopper_v5 import HopperEnv


class Lagging(HopperEnv):
    """Its motors lag, it tires, and a full action breaks it until the next reset."""

    def reset_model(self):
        self.steps, self.last, self.is_broken = 0, np.zeros(3), False
        return super().reset_model()

    def step(self, action):
        self.steps += 1
        self.is_broken |= bool(np.abs(action).max() == 1)
        self.last = (self.last + action) / 2
        return super().step(self.last * 0.9**self.steps * (not self.is_broken))


class Gusty(HopperEnv):
    def step(self, action):
        return super().step(action + self.np_random.normal(0, 1e-6, 3))


class Ambitious(HopperEnv):
    def step(self, action):
        *outcome, info = super().step(action)
        return *outcome, info | {"shaping_reward": 40.0, "success": True}


class Halved(gym.ActionWrapper):
    def action(self, action):
        return action / 2


class Twice(gym.Wrapper):
    def step(self, action):
        self.env.step(action)
        return self.env.step(action)


class Optionless(gym.Wrapper):
    def reset(self, *, seed=None, options=None):
        return self.env.reset(seed=seed)


gym.register("Lagging-v0", Lagging)
gym.register("Ambitious-v0", Ambitious)
gym.register("Gusty-v0", Gusty)
