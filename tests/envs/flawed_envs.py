"""A point on a line, with one flaw of those that `footfall check` looks for."""

import time

import gymnasium as gym
import numpy as np


class Flawed(gym.Env):
    """It observes its place, a count of its steps, and a constant. A step pays twice that count."""

    shared_place = 0.0

    def __init__(self, flaw=None, sleep=0):
        self.flaw, self.sleep = flaw, sleep
        most = {"out-of-space": 5}.get(flaw, np.inf)
        force = {"unbounded": np.inf, "huge-actions": 1e9}.get(flaw, 3)
        self.observation_space = gym.spaces.Box(-np.inf, np.float32([np.inf, most, np.inf]))
        self.action_space = gym.spaces.Box(-force, force, (1,))
        self.buffer, self.kept, self.wear = np.zeros(3, np.float32), [], 0.0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        random = np.random.default_rng() if self.flaw == "unseeded" else self.np_random
        self.place = Flawed.shared_place = 0.0 if self.flaw == "one-start" else random.uniform()
        self.steps = 0
        return self.observe(), {}

    def step(self, action):
        time.sleep(self.sleep)
        self.steps += 1
        self.place += float(action[0])
        if self.flaw == "shared":
            self.place = Flawed.shared_place = Flawed.shared_place + float(action[0])
        if self.flaw == "wear" and self.steps > 2:
            self.wear += 0.01
            self.place += self.wear
        if self.flaw == "leak":
            self.kept.append(b"x" * 2**20)
        reward = 0.0 if self.flaw == "sparse" else 2.0 * self.steps
        terminated = self.flaw == "terminates" and self.steps == 7
        return self.observe(), reward, terminated, False, {}

    def observe(self):
        self.buffer[:] = 0 if self.flaw == "frozen" else (self.place, self.steps, 500)
        if self.flaw == "reused":
            return self.buffer
        return self.buffer.astype(np.float64 if self.flaw == "float64" else np.float32)


gym.register("Flawed-v0", Flawed, max_episode_steps=10)
gym.register("Endless-v0", Flawed)
