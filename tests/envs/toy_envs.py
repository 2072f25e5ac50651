"""Small envs whose right answers are known. Runs reach them as `toy_envs:Name-v0`."""

from collections import OrderedDict

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete


class Clock(gym.Env):
    """Observes (a mark drawn at reset, steps so far), and pays `reward` for each step."""

    observation_space = Box(-np.inf, np.inf, (2,), np.float64)
    action_space = Box(-1, 1, (1,))

    def __init__(self, terminate_at=None, reward=1.0, info=None, blind=False):
        self.terminate_at, self.reward, self.info, self.blind = terminate_at, reward, info, blind

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.mark, self.time = self.np_random.integers(2**24), 0
        return self.observe(), {}

    def step(self, action):
        self.time += 1
        info = (self.info or {}).get(str(self.time), {})
        return self.observe(), self.reward, self.time == self.terminate_at, False, info

    def observe(self):
        return np.array([0.0, 0.0] if self.blind else [self.mark, self.time], float)


class Aim(gym.Env):
    """Lopsided bounds, and a Dict observation that arrives in another order than its space's."""

    observation_space = Dict(
        OrderedDict(z_goal=Box(0, 1, (1,)), a_last=Box(-100, 10, (2,)), m_side=Discrete(2, start=5))
    )
    action_space = Box(np.float32([2, -100]), np.float32([10, -50]))

    def __init__(self, noisy=False):
        self.noisy = noisy

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        if self.noisy:
            print("a chatty simulator")
        self.goal = self.np_random.random(1, np.float32)
        return self.observe(self.action_space.low), {}

    def step(self, action):
        assert self.action_space.contains(action), action
        low, high = self.action_space.low, self.action_space.high
        miss = np.abs((action - low) / (high - low) - self.goal).mean()
        return self.observe(action), -float(miss), False, False, {"success": miss < 0.02}

    def observe(self, action):
        return {"m_side": 5 + int(self.goal[0] > 0.5), "a_last": action, "z_goal": self.goal}


class Shaped(gym.Env):
    """Any spaces."""

    def __init__(self, observation_space, action_space):
        self.observation_space, self.action_space = observation_space, action_space


class Scalar(Clock):
    """An action without dimensions, and a reward with one."""

    action_space = Box(-1, 1, ())

    def step(self, action):
        assert isinstance(action, np.ndarray)
        observation, _, *rest = super().step(action)
        return observation, action[None], *rest


def doubled(observation, action, reward, terminated, info):
    return 2 * reward


class Offset(gym.RewardWrapper):
    def __init__(self, env, by):
        super().__init__(env)
        self.by = by

    def reward(self, reward):
        return reward + self.by


gym.register("Clock-v0", Clock, max_episode_steps=10)
gym.register("Endless-v0", Clock)
gym.register("Scalar-v0", Scalar, max_episode_steps=10)
gym.register("Aim-v0", Aim, max_episode_steps=10)
gym.register("Unbounded-v0", lambda: Shaped(Box(0, 1, (1,)), Box(-np.inf, 1, (1,))))
