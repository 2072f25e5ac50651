"""A step that raises or gives bad numbers, in the real stepping loop."""

from itertools import count

import numpy as np
import pytest

from footfall.actors.stepping import Stepper
from footfall.core.env_config import EnvConfig
from footfall.core.records import Transitions
from footfall.sims.task import describe


def stepper_of(env):
    return Stepper(env, describe([env]).spaces, 1)


def run(stepper, steps, action=0.0):
    actions, seeds = np.full((1, stepper.spaces.action_size), action, np.float32), count()
    results = [stepper.step(lambda _: actions, seeds) for _ in range(steps)]
    ended = [episode for _, episodes in results for episode in episodes]
    return Transitions.join(transitions for transitions, _ in results), ended


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("exception", 'raise ArithmeticError("the integrator gave up")'),
        ("nan", "observation is not finite"),
        ("infinity", "observation is not finite"),
        ("nan-reward", "its reward is nan"),
        ("1e25-reward", "its reward is 1e+25"),
    ],
)
def test_a_bad_step_is_counted_apart_and_neither_stored_nor_terminal(fault, words):
    kwargs = {"fault": fault, "at": 3, "seeds": [0]}
    env = EnvConfig("faulty_envs:Faulty-v0", kwargs, time_limit=5, termination_is_fall=True)
    steps, (cut, whole) = run(stepper_of(env), 3 + 5)
    assert (cut.length, cut.fell, whole.length, whole.fault) == (2, False, 5, None)
    assert cut.fault.startswith("faulty_envs:Faulty-v0")
    assert words in cut.fault
    assert np.unique(steps.episode, return_counts=True)[1].tolist() == [2, 5]
    assert not steps.terminated.any()
    assert np.abs(np.column_stack([steps.next_observation, steps.reward])).max() < 20


def test_a_reset_that_raises_is_a_fault_and_the_next_episode_runs():
    env = EnvConfig("faulty_envs:Faulty-v0", {"fault": "exception", "at": 0, "seeds": [0]})
    steps, (cut,) = run(stepper_of(env), 4)
    assert (len(steps), cut.length) == (3, 0)
    assert "the integrator gave up" in cut.fault


def test_the_field_of_a_dict_observation_that_went_bad_is_named():
    stepper = stepper_of(EnvConfig("toy_envs:Aim-v0"))
    run(stepper, 1)
    env = stepper.simulators[0].env.unwrapped
    env.observe = lambda _: {"m_side": 5, "a_last": np.array([0, np.nan]), "z_goal": env.goal}
    assert "observation['a_last'] is not finite" in run(stepper, 1)[1][0].fault


def test_an_action_that_is_not_finite_never_reaches_the_env_or_a_chunk():
    steps, (cut,) = run(stepper_of(EnvConfig("toy_envs:Clock-v0")), 1, action=np.nan)
    assert (len(steps), cut.length) == (0, 0)
    assert "the policy's action is not finite" in cut.fault


def test_mujoco_resetting_itself_is_a_fault_each_time(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # left alone, MuJoCo writes a log here
    stepper = stepper_of(EnvConfig("HalfCheetah-v5"))
    for _ in range(2):
        assert len(run(stepper, 3)[0]) == 3
        data = stepper.simulators[0].env.unwrapped.data
        data.qvel[:] = 1e12
        steps, (cut,) = run(stepper, 1)
        assert np.abs(data.qvel).max() < 100
        assert len(steps) == 0
        assert "unstable" in cut.fault
