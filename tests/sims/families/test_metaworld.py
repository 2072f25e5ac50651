import numpy as np
import pytest
from family_marks import marks

import footfall
from footfall.core.env_config import EnvConfig, WrapperConfig
from footfall.core.errors import InputError
from footfall.sims.factory import make

pytestmark = marks("Meta-World/")


@pytest.mark.parametrize("task", ["pick-place", "door-open"])
def test_the_experts_advice_solves_a_task_whatever_the_observation_becomes(task):
    stack = WrapperConfig("FrameStackObservation", {"stack_size": 2})
    env = make(EnvConfig(f"Meta-World/{task}-v3", wrappers=(stack,), teacher="expert"))
    observation, _ = env.reset(seed=0)
    for _ in range(200):
        assert env.action_space.contains(observation["advice"])
        observation, *_, info = env.step(observation["advice"])
        if info["success"]:
            break
    assert info["success"]


def test_advice_leaves_the_observation_as_it_was():  # this expert shifts the door in its input
    plain, _ = footfall.make("Meta-World/door-open-v3").reset(seed=3)
    advised, _ = make(EnvConfig("Meta-World/door-open-v3", teacher="expert")).reset(seed=3)
    np.testing.assert_array_equal(advised["observation"], plain)


def test_the_goal_is_visible():
    env = footfall.make("Meta-World/reach-v3")
    env.reset(seed=0)
    observation, *_ = env.step(np.zeros(4))
    np.testing.assert_allclose(observation[-3:], env.unwrapped.data.site("goal").xpos)


@pytest.mark.parametrize("task", ["reach", "drawer-open"])
def test_the_goal_is_in_place_for_the_first_frame(task):
    env = footfall.make(f"Meta-World/{task}-v3")
    observation, _ = env.reset(seed=0)
    np.testing.assert_allclose(observation[-3:], env.unwrapped.data.site("goal").xpos)


def test_a_vector_env_is_refused():
    with pytest.raises(InputError, match="choose a task"):
        footfall.make("Meta-World/MT25")
