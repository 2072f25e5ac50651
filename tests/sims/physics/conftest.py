import gymnasium as gym
import mujoco
import numpy as np
import pytest

from footfall.services.settings.sources import Sources
from footfall.sims.factory import make
from footfall.sims.physics.env import Physics


class Scene(gym.Env):
    """A user's own MuJoCo env, which observes its positions and velocities."""

    def __init__(self, xml):
        self.model = mujoco.MjModel.from_xml_string(xml)
        self.data = mujoco.MjData(self.model)
        self.action_space = gym.spaces.Box(-1, 1, (self.model.nu,))
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, self.observe().shape, np.float64)

    def observe(self):
        return np.concatenate([self.data.qpos, self.data.qvel])

    def reset(self, seed=None, options=None):
        mujoco.mj_resetData(self.model, self.data)
        return self.observe(), {}

    def step(self, action):
        self.data.ctrl = action
        mujoco.mj_step(self.model, self.data)
        return self.observe(), 0.0, False, False, {}


def _config(id, parameters=None, *, physics=None, **settings):
    if parameters is not None:
        physics = {"parameters": parameters, **(physics or {})}
    return Sources(None, ({"env": {"id": id, "physics": physics, **settings}},)).config().env


@pytest.fixture(scope="session")
def config():
    """An env's settings, read as a user's are."""
    return _config


@pytest.fixture(scope="session")
def build():
    return lambda *arguments, **settings: make(_config(*arguments, **settings))


@pytest.fixture(scope="session")
def scene():
    def reset_scene(xml, **parameters):
        env = Physics(Scene(f"<mujoco>{xml}</mujoco>"), _config("", parameters).physics)
        env.reset(seed=0)
        return env

    return reset_scene
