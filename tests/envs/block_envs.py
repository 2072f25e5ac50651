"""A block on a rail, whose motion has a closed form: acceleration = power × action / mass."""

import tempfile
from pathlib import Path

import gymnasium as gym
import numpy as np
from gymnasium.envs.mujoco import MujocoEnv

SECONDS = 0.02
XML = f"""<mujoco><option timestep="{SECONDS}" integrator="RK4"/><worldbody>
<geom type="plane" size="9 9 1"/>
<body name="block" pos="0 0 1"><joint name="rail" type="slide" axis="1 0 0"/>
<geom size=".1" mass="1"/></body>
</worldbody><actuator><motor name="push" joint="rail" ctrlrange="-1 1"/></actuator></mujoco>"""


class Block(MujocoEnv):
    def __init__(self):
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder, "block.xml")).write_text(XML)
            super().__init__(str(path), 1, gym.spaces.Box(-np.inf, np.inf, (2,), np.float64))

    def reset_model(self):
        return self.state_vector()

    def step(self, action):
        self.do_simulation(action, 1)
        return self.state_vector(), float(action[0]), False, False, {}


def log(mass, power, steps=64, noise=0.0, seed=0):
    """Positions, velocities and actions, worked out without MuJoCo."""
    rng = np.random.default_rng(seed)
    actions = rng.uniform(-1, 1, steps)
    speeds = np.cumsum([0, *(actions * power / mass * SECONDS)])
    places = np.cumsum([0, *((speeds[1:] + speeds[:-1]) / 2 * SECONDS)])
    return *rng.normal([places, speeds], noise), actions


gym.register("Block-v0", Block, max_episode_steps=90)
