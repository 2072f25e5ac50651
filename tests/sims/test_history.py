"""`env.history`: what the policy sees, in training and from `act`."""

import gymnasium as gym
import numpy as np
import pytest
import torch

import footfall
from footfall import InputError
from footfall.core.model_file import Model
from footfall.core.policy import Policy
from footfall.core.recipe import AlgorithmConfig
from footfall.services.settings.sources import Sources
from footfall.sims import factory
from footfall.sims.physics.env import find_physics
from footfall.sims.task import spaces_of
from footfall.sims.teachers import teacher_for


def config_of(env_id, **settings):
    usual = {"id": env_id, "history": 3, "history_actions": True}
    return Sources(None, ({"env": usual | settings},)).config().env


def model_file(config, path):
    torch.manual_seed(0)
    policy = Policy(spaces_of(factory.make(config)), AlgorithmConfig("ppo"))
    Model.of(policy, config).write(path)
    return path


def test_rows_are_those_of_gymnasiums_frame_stack_with_the_actions():
    ours = factory.make(config_of("Pendulum-v1"))
    theirs = gym.wrappers.FrameStackObservation(gym.make("Pendulum-v1"), 4)
    for seed in 0, 1:
        pairs, actions = [(ours.reset(seed=seed)[0], theirs.reset(seed=seed)[0])], [0.0] * 3
        for torque in np.linspace(-2, 2, 5, dtype=np.float32):
            pairs.append((ours.step(torque[None])[0], theirs.step(torque[None])[0]))
            actions.append(torque)
        for step, (seen, stack) in enumerate(pairs):
            assert seen["observation"].tolist() == stack[-1].tolist()
            assert seen["history"].tolist() == np.c_[stack[:-1], actions[step : step + 3]].tolist()


@pytest.mark.parametrize(
    ("env_id", "settings"),
    [
        ("Pendulum-v1", {}),
        ("CartPole-v1", {"history_actions": False}),
        ("Blackjack-v1", {}),
        ("footfall/FourGoals-v0", {}),
        ("footfall/HopperParams-v0", {}),
    ],
)
def test_act_on_the_envs_own_observations_does_what_was_trained(env_id, settings, tmp_path):
    config = config_of(env_id, **settings)
    policy = footfall.load(model_file(config, tmp_path / "model.safetensors"))
    trained, own = factory.make(config), footfall.make(env_id)
    for seed in 0, 1:
        policy.reset()
        whole, plain = trained.reset(seed=seed)[0], own.reset(seed=seed)[0]
        for _ in range(5):
            action = policy.act(plain)
            assert np.array_equal(action, policy.act(whole))
            whole, plain = trained.step(action)[0], own.step(action)[0]


def test_the_one_hot_and_the_physics_come_once_and_last():
    physics = {"parameters": {"damping": {"range": [1, 2]}}, "observe": True}
    env = factory.make(config_of("", tasks=["Hopper-v5"] * 2, physics=physics))
    spaces, (observation, info) = spaces_of(env), env.reset(seed=1)
    flat = spaces.flatten(observation)
    assert observation["history"].shape == (3, 11 + 3)
    assert flat[spaces.task_columns].tolist() == [0, 1]
    scaled = find_physics(env).get_physics(scaled=True)["damping"]
    assert flat[find_physics(env).columns(env)] == pytest.approx([scaled])
    assert info["task_id"] == 1


def test_a_tracking_episode_has_no_past_from_the_one_before():
    env = factory.make(config_of("Walker2d-v5", tracking={"reference": "walk", "steps": 20}))
    env.reset(seed=0)
    env.step(np.ones(6, np.float32))
    seen, _ = env.reset(seed=0, options={"reset_step": 10})
    row = np.r_[seen["observation"], np.zeros(6)].astype(np.float32)
    assert seen["history"].tolist() == [row.tolist()] * 3


@pytest.mark.parametrize("history", [0, 3])
def test_a_teacher_may_have_the_same_history_or_none(history, tmp_path):
    own = config_of("Pendulum-v1", history=history, history_actions=bool(history))
    path = model_file(own, tmp_path / "teacher.safetensors")
    env = factory.make(config_of("Pendulum-v1"))
    seen, _ = env.reset(seed=0)
    assert teacher_for(str(path), env).advise(seen) == footfall.load(path).act(seen["observation"])


def test_actions_alone_are_refused():
    with pytest.raises(InputError, match=r"needs env\.history"):
        config_of("Pendulum-v1", history=0)
