"""Envs for runs in one process."""

import random
import time

import gymnasium as gym
import numpy as np
from toy_envs import Aim


class Sloppy(Aim):
    """Draws from the global generators, as many users' envs do."""

    def step(self, action):
        observation, reward, *rest = super().step(action)
        return observation, reward + (random.random() + np.random.rand()) / 100, *rest


class Buggy(Aim):
    """It fails to build, or at its 30th step it raises, stops in the debugger, or hangs."""

    def __init__(self, bug):
        super().__init__()
        if bug == "build":
            raise FileNotFoundError("no body file")
        self.bug, self.age = bug, 0

    def step(self, action):
        self.age += 1
        if self.age == 30 and self.bug == "raise":
            raise FileNotFoundError("no gait file")
        if self.age == 30 and self.bug == "break":
            breakpoint()
        if self.age == 40 and self.bug == "break":
            print("hanging", flush=True)
            time.sleep(600)
        return super().step(action)


class Heavy(Aim):
    """Computes for 3 ms a step."""

    def step(self, action):
        until = time.thread_time() + 0.003
        while time.thread_time() < until:
            pass
        return super().step(action)


gym.register("Heavy-v0", Heavy, max_episode_steps=5)
gym.register("Sloppy-v0", Sloppy, max_episode_steps=5)
gym.register("Buggy-v0", Buggy, max_episode_steps=5)
