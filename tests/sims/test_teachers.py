"""A teacher's advice in the observation, and chosen keys of it."""

from dataclasses import replace

import numpy as np
import pytest

from footfall.core.env_config import EnvConfig
from footfall.core.errors import InputError
from footfall.core.model_file import Model, Origin
from footfall.core.policy import Policy
from footfall.core.recipe import AlgorithmConfig
from footfall.sims.factory import make
from footfall.sims.task import describe
from footfall.sims.teachers import teacher_for

CLOCK = EnvConfig("toy_envs:Clock-v0", teacher="toy_teachers:against_the_clock")
AIM = EnvConfig("toy_envs:Aim-v0")


def save_model(path, env):
    policy = Policy(describe([env]).spaces, AlgorithmConfig())
    path.write_bytes(Model.of(policy, env, Origin("run", "000001", 0, 0, 0, 0.0, "")).encode())
    return policy


def test_advice_is_for_the_observation_that_holds_it_and_within_the_bounds():
    env = make(CLOCK)
    observations = [env.reset(seed=0)[0], *(env.step([0])[0] for _ in range(3))]
    assert [each["advice"].item() for each in observations] == [0, -0.5, -1, -1]
    assert all(map(env.observation_space.contains, observations))
    assert "the module toy_teachers" in describe([CLOCK]).sources


def test_discrete_advice_reaches_a_network_as_a_one_hot():
    config = EnvConfig("CartPole-v1", teacher="toy_teachers:push_to_the_lean")
    env, spaces = make(config), describe([config]).spaces
    rows = [spaces.flatten(env.reset(seed=seed)[0]) for seed in range(8)]
    assert {(row[2] > 0, *row[4:]) for row in rows} == {(False, 1, 0), (True, 0, 1)}


def test_a_model_advises_and_is_one_of_the_envs_sources(tmp_path):
    policy = save_model(file := tmp_path / "12:00.safetensors", AIM)
    config = replace(AIM, teacher=str(file))
    observation, _ = make(config).reset(seed=0)
    np.testing.assert_allclose(observation["advice"], policy.act(observation), rtol=1e-5)
    before = describe([config]).sources
    save_model(file, AIM)
    assert describe([config]).sources[f"the teacher {file}"] != before[f"the teacher {file}"]


def test_a_second_teacher_sees_advice_only_if_it_was_trained_with_it(tmp_path):
    env = make(CLOCK)
    env.reset(seed=0)
    observation, *_ = env.step([0])
    assert teacher_for(CLOCK.teacher, env).advise(observation) == [-0.5]
    for config, seen in (CLOCK, observation), (EnvConfig(CLOCK.id), observation["observation"]):
        policy = save_model(file := tmp_path / "teacher.safetensors", config)
        advice = teacher_for(str(file), env).advise(observation)
        np.testing.assert_allclose(advice, policy.act(seen), atol=1e-5)


def test_only_the_chosen_keys_stay():
    config = replace(AIM, observation_keys=("m_side", "z_goal"))
    observation, _ = make(config).reset(seed=0)
    assert observation.keys() == {"m_side", "z_goal"}
    assert describe([config]).spaces.observation_size == 3


@pytest.mark.parametrize(
    ("config", "words"),
    [
        (replace(AIM, observation_keys=("goal",)), "has no goal, only z_goal, a_last, m_side"),
        (EnvConfig("Pendulum-v1", observation_keys=("goal",)), "is for a dict"),
        (EnvConfig("Pendulum-v1", teacher="expert"), "has no expert"),
        (EnvConfig("Pendulum-v1", teacher="exprt"), "is no file"),
        (EnvConfig("Pendulum-v1", teacher="toy_teachers:halve"), "did you mean half"),
        (EnvConfig("Pendulum-v1", teacher="toy_teachers:__doc__"), "is no function"),
        (EnvConfig("Pendulum-v1", teacher="toy_teachers:two_values"), r"gave \[0, 1\]"),
        (EnvConfig("CartPole-v1", teacher="toy_teachers:half"), "actions are Discrete"),
        (EnvConfig("Pendulum-v1", teacher="aim.safetensors"), "does not fit the env"),
    ],
)
def test_wrong_keys_and_teachers_are_refused_in_one_line(config, words, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_model(tmp_path / "aim.safetensors", AIM)
    with pytest.raises(InputError, match=words) as refusal:
        make(config).reset(seed=0)
    assert "\n" not in str(refusal.value)
