"""Envs, teachers and predictors for rollouts, whose right answers are known."""

import os
import signal
from pathlib import Path

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Discrete


class Cart(gym.Env):
    """Moves by `gain` × its action, and is paid that. Its picture's grey level is 4 × the time."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 50}  # noqa: RUF012
    observation_space = Box(-np.inf, np.inf, (2,), np.float64)
    action_space = Box(-2, 2, (1,))

    def __init__(self, render_mode=None, gain=1.0, fall_at=None, break_at=None, die_once=None):
        self.render_mode, self.gain, self.fall_at = render_mode, gain, fall_at
        self.break_at, self.die_once = break_at, die_once
        self.state = np.zeros(2)  # the same array at each step, as some envs have it

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.state[:] = self.np_random.integers(100), 0
        return self.state, {}

    def step(self, action):
        move = self.gain * float(np.ravel(action)[0])
        self.state += move, 1
        time = self.state[1]
        if time == self.break_at:
            raise ArithmeticError("the integrator gave up")
        if time == 15 and self.die_once and not Path(self.die_once).exists():
            Path(self.die_once).touch()
            os.kill(os.getpid(), signal.SIGKILL)
        fell = time == self.fall_at
        return self.state, move, fell, False, {"fell": fell}

    def render(self):
        if self.break_at == 0:
            return None
        return np.full((479, 641, 3), 4 * self.state[1], np.uint8)


class Switch(Cart):
    action_space = Discrete(3, start=4)


class Practice(gym.Wrapper):
    """Remembers earlier episodes: each step pays 1 more for each of them."""

    practice = -1

    def reset(self, **options):
        self.practice += 1
        return super().reset(**options)

    def step(self, action):
        *result, info = super().step(action)
        return *result, info | {"shaping_reward": self.practice}


def early_riser(observation):
    """Agrees with a constant action of 1 for four steps. Then it asks for more than there is."""
    return [1.1] if observation[1] < 4 else [9.0]


def every_fifth(observation):
    return 5 if observation[1] % 5 == 0 else 4


def generous(observation, action, next_observation):
    """Too high by 3 in the first step, and right afterwards."""
    return next_observation[0] - observation[0] + 3 * (observation[1] == 0)


def two_numbers(*arguments):
    return [0.0, 0.0]


gym.register("Cart-v0", Cart, max_episode_steps=20)
gym.register("Switch-v0", Switch, max_episode_steps=20)
