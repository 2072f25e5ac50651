"""A pendulum that fails on demand, and writes down its own steps. It knows nothing of footfall."""

import ctypes
import os
import resource
import secrets
import time
from contextlib import suppress
from pathlib import Path

import gymnasium as gym
import numpy as np
from gymnasium.envs.classic_control import PendulumEnv

LEAK_BYTES = 400 * 2**20
DRIP_BYTES = 8 * 2**20

leaked, dripping = [], []


class Faulty(PendulumEnv):
    """Commits `fault` at step `at` of each episode, or of those with one of `seeds`.

    It also obeys orders: a file `order` in `folder` names one fault, for whichever process steps
    next. With `ledger`, each step that returns sound numbers is written there first. While there
    is a file `hurry`, steps do not sleep.
    """

    def __init__(
        self, fault=None, at=3, seeds=None, folder=None, ledger=False, sleep=0, reset_sleep=0
    ):
        super().__init__()
        self.fault, self.at, self.seeds = fault, at, seeds
        self.sleep, self.reset_sleep = sleep, reset_sleep
        self.folder = folder and Path(folder)
        self.ledger = ledger and self.folder / f"{os.getpid()}-{secrets.token_hex(4)}.steps"
        self.age, self.failed = 0, False

    def reset(self, seed=None, options=None):
        time.sleep(self.reset_sleep)
        self.time, self.doomed = 0, self.seeds is None or seed in self.seeds
        if self.doomed and self.at == 0:
            self.commit(self.fault)
        return super().reset(seed=seed)

    def step(self, action):
        if not (self.folder and (self.folder / "hurry").exists()):
            time.sleep(self.sleep)
        self.time, self.age = self.time + 1, self.age + 1
        fault = self.fault if self.doomed and self.time == self.at else self.take_order()
        self.commit(fault)
        before = self._get_obs()
        observation, reward, *rest = super().step(action)
        if fault in ("nan", "infinity"):
            observation[2] = float(fault)
        elif fault in ("nan-reward", "1e25-reward"):
            reward = float(fault.removesuffix("-reward"))
        elif self.ledger:
            with self.ledger.open("ab") as file:
                file.write(np.float32([*before, action[0] / 2, reward, *observation]).tobytes())
        return observation, reward, *rest

    def close(self):
        if self.ledger and not self.failed:  # it was only tried out
            self.ledger.unlink(missing_ok=True)

    def take_order(self):
        if self.folder and self.age > 20:  # younger ones may only be tried out
            with suppress(FileNotFoundError):
                return (
                    (self.folder / "order").replace(self.folder / f"{os.getpid()}.took").read_text()
                )
        return None

    def commit(self, fault):
        self.failed |= fault is not None
        if fault == "exception":
            raise ArithmeticError("the integrator gave up")
        if fault == "leak" == self.fault:
            leaked.append(b"x" * LEAK_BYTES)
        elif fault == "leak":  # at once, it takes a busy machine long enough to count as a hang
            dripping.extend([DRIP_BYTES] * (LEAK_BYTES // DRIP_BYTES))
        if dripping:
            leaked.append(b"x" * dripping.pop())
        if fault == "segfault":
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            ctypes.string_at(0)
        while fault == "hang":
            ctypes.PyDLL(None).pause()  # in C, and holding the interpreter's lock


gym.register("Faulty-v0", Faulty, max_episode_steps=200)
