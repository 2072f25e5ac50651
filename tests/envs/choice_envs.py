"""Small envs with discrete actions and images. Runs reach them as `choice_envs:Name-v0`."""

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete


class Lamp(gym.Env):
    """One half of a picture is lit, and the action that names it pays 1."""

    def __init__(self, side=24, continuous=False):
        self.observation_space = Dict(
            picture=Box(0, 255, (side, side, 3), np.uint8), time=Box(0, np.inf, (1,))
        )
        self.action_space = Box(2.0, 5.0, ()) if continuous else Discrete(2, start=3)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0.0
        return self.observe(), {}

    def step(self, action):
        assert self.action_space.contains(action), action
        reward = float((action > 3.5) == self.lit)
        self.time += 0.1
        return self.observe(), reward, False, False, {}

    def observe(self):
        self.lit = self.np_random.integers(2)
        picture = self.np_random.integers(50, size=self.observation_space["picture"].shape)
        np.split(picture, 2)[self.lit][:] += 200
        return {"picture": picture.astype(np.uint8), "time": np.float32([self.time])}


gym.register("Lamp-v0", Lamp, max_episode_steps=10)
