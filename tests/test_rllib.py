import os
import runpy
import subprocess
import sys
from contextlib import closing
from importlib.util import find_spec
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch

import footfall
from footfall.core.deployment import RayConfig
from footfall.core.env_config import EnvConfig
from footfall.core.model_file import Model
from footfall.core.policy import Policy
from footfall.core.recipe import AlgorithmConfig
from footfall.services.ray_start import ray_session
from footfall.sims.task import spaces_of

EXAMPLE = Path(__file__).parents[1] / "examples/train_with_rllib.py"
STEPS = 12

pytestmark = pytest.mark.filterwarnings("ignore:.*Overriding environment rllib")


@pytest.fixture(scope="module")
def rllib():
    """RLlib is imported late: it is slow to load, and must find Ray started."""
    if not find_spec("tree") and os.environ.get("CI") != "true":
        pytest.skip("needs the rllib extra")
    with ray_session(RayConfig()):
        from footfall import rllib

        yield rllib


class Arm(gym.Env):
    """Nested float64 observations with a discrete part, and actions with uneven bounds."""

    def __init__(self, config=None):
        self.action_space = gym.spaces.Box(np.float32([0, -3]), np.float32([1, 7]))
        joints = gym.spaces.Box(-9, 9, (2, 2), np.float64)
        rest = gym.spaces.Tuple([gym.spaces.Discrete(3), gym.spaces.Box(-1, 1, (1,))])
        self.observation_space = gym.spaces.Dict({"joints": joints, "goal": rest})

    def reset(self, *, seed=None, options=None):
        self.observation_space.seed(seed)
        return self.observation_space.sample(), {}

    def step(self, action):
        return self.observation_space.sample(), 0.0, False, False, {"received": action.copy()}


@pytest.fixture
def model(tmp_path):
    torch.manual_seed(0)
    policy = Policy(spaces_of(Arm()), AlgorithmConfig())
    policy.observe(3 * torch.randn(50, policy.spaces.observation_size) + 1)
    Model.of(policy, EnvConfig("Arm")).write(path := tmp_path / "model.safetensors")
    return path


def runner_of(rllib, model, env=Arm, **options):
    from ray.rllib.algorithms.ppo import PPOConfig
    from ray.rllib.env.single_agent_env_runner import SingleAgentEnvRunner

    config = PPOConfig().environment(env, **options).env_runners(num_envs_per_env_runner=3)
    return SingleAgentEnvRunner(config=config.rl_module(rl_module_spec=rllib.module_spec(model)))


# RLlib scales normalised actions in float32, which may differ in the last bit.
@pytest.mark.parametrize(("normalize_actions", "tolerance"), [(True, 2e-6), (False, 0)])
@pytest.mark.parametrize("explore", [False, True])
def test_an_env_under_rllibs_runner_gets_the_actions_of_the_loaded_model(
    rllib, model, normalize_actions, tolerance, explore
):
    runner = runner_of(rllib, model, normalize_actions=normalize_actions)
    runner.set_state(runner.get_state())  # as an algorithm hands its runners their weights
    episodes = runner.sample(num_timesteps=STEPS, explore=explore)
    runner.stop()

    act = footfall.load(model).act
    steps = [(episode, t) for episode in episodes for t in range(len(episode))]
    expected = [act(episode.get_observations(t)) for episode, t in steps]
    received = [episode.get_infos(t + 1)["received"] for episode, t in steps]
    assert len(np.unique(expected, axis=0)) == STEPS
    np.testing.assert_allclose(received, expected, rtol=0, atol=tolerance)


def test_a_model_for_other_spaces_is_refused(rllib, model):
    with pytest.raises(footfall.InputError, match="does not fit the env: observation"):
        runner_of(rllib, model, "Pendulum-v1")


def test_a_missing_model_is_refused_before_any_worker_needs_it(rllib, tmp_path):
    with pytest.raises(footfall.InputError, match="cannot read the model"):
        rllib.module_spec(tmp_path / "absent.safetensors")


def test_training_the_module_is_refused(rllib, model):
    spec = rllib.module_spec(model)
    spec.observation_space, spec.action_space = Arm().observation_space, Arm().action_space
    with pytest.raises(footfall.InputError, match="cannot train a zoo model"):
        spec.build().forward_train({})


def test_the_example_trains_on_an_opensim_env(opensim, rllib, monkeypatch, tmp_path):
    monkeypatch.setattr("ray.tune.trainable.trainable.DEFAULT_STORAGE_PATH", str(tmp_path))
    train = runpy.run_path(str(EXAMPLE))["train"]
    with closing(train("footfall/Prosthetics-v0", runners=0, batch=4, iterations=1)) as results:
        (result,) = results
    assert result["num_env_steps_sampled_lifetime"] == 4
    assert np.isfinite(result["learners"]["default_policy"]["total_loss"])


def test_without_the_extra_the_import_says_what_to_install():
    script = "import sys; sys.modules['tree'] = None; import footfall.rllib"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "pip install 'footfall[rllib]'" in done.stderr.splitlines()[-1]
