from dataclasses import replace

import numpy as np
import pytest
from family_marks import marks

import footfall
from footfall.core.env_config import EnvConfig, TaskConfig, WrapperConfig
from footfall.core.errors import InputError
from footfall.services.settings.sources import Sources
from footfall.sims.factory import make
from footfall.sims.task_sets import task_set
from footfall.sims.teachers import teacher_for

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


def test_the_expert_follows_the_task_and_sees_a_hidden_goal():
    tasks = tuple(TaskConfig(f"Meta-World/{name}-v3") for name in ("reach", "window-open"))
    env = make(EnvConfig(tasks=tasks, kwargs={"hide_goal": True}))
    expert = teacher_for("expert", env)
    for seed in 0, 1:
        observation, _ = env.reset(seed=seed)
        expert.begin()
        for _ in range(200):
            assert not observation[36:39].any()
            observation, *_, info = env.step(expert.advise(observation))
            if info["success"]:
                break
        assert info["success"]


def test_an_episode_does_not_depend_on_those_before_it():
    env = footfall.multitask(["Meta-World/push-v3", "Meta-World/door-open-v3"])

    def episode(seed):
        return [env.reset(seed=seed)[0], *(env.step(np.ones(4))[0] for _ in range(20))]

    first = [episode(seed) for seed in range(4)]
    np.testing.assert_array_equal([episode(0), episode(1)], first[:2])


@pytest.mark.parametrize(
    ("preset", "trained", "held_out"), [("mt10", 10, 0), ("mt50", 50, 0), ("ml10", 10, 5)]
)
def test_a_preset_has_the_benchmarks_tasks_and_scores_them_evenly(preset, trained, held_out):
    config = Sources(preset).config()
    turns = task_set(config.env).turns
    assert [turn.held_out for turn in turns] == [False] * trained + [True] * held_out
    assert config.evaluation.episode_count(len(turns)) % len(turns) == 0


def test_ml1_hides_its_goals_and_scores_new_ones_too():
    config = replace(Sources("ml1").config().env, goals=2, held_out_goals=3)
    env, goals = make(config), {}
    for seed in range(12):
        observation, info = env.reset(seed=seed)
        assert observation[36:].tolist() == [0, 0, 0]
        goals.setdefault(info["task_name"], set()).add(tuple(env.unwrapped._target_pos))
    known, new = goals["reach-v3"], goals["reach-v3 (new goals)"]
    assert (len(known), len(new), len(known | new)) == (2, 3, 5)
    with pytest.raises(InputError, match=r"add --set env\.task="):
        footfall.make("Meta-World/ML1")
