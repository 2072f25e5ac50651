"""`env.info`, from an env's steps to the scores."""

from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from scipy import stats

from footfall import InputError
from footfall.core.env_config import EnvConfig
from footfall.core.scores import Episode
from footfall.evaluator.scoring import score
from footfall.services.model_jobs import Planner
from footfall.services.settings.sources import Sources
from footfall.services.task_checks import check_tasks
from footfall.sims.simulator import Simulator
from footfall.sims.task import describe


class Meter(gym.Env):
    observation_space = action_space = gym.spaces.Box(-1, 1, (1,))

    def reset(self, *, seed=None, options=None):
        self.readings = [3, -1, 7, 5]
        return np.zeros(1), {}

    def step(self, action):
        value = self.readings.pop(0)
        info = {"power": value, "joint": {"heat": np.array([value])}, "pose": np.zeros(3)}
        info |= {"noise": np.nan if value < 0 else 1.0} | ({} if self.readings else {"lap": True})
        return np.zeros(1), 0.0, not self.readings, False, info


gym.register("Meter-v0", Meter)


def config_of(info):
    return Sources(None, ({"env": "Meter-v0", "env.info": info},)).config()


@pytest.mark.parametrize(
    ("info", "expected"),
    [
        (["power", "joint.heat", "lap", "noise"], {"power": 14, "joint.heat": 14, "lap": 1}),
        ({"power": "mean", "lap": "mean"}, {"power": 3.5, "lap": 1}),
        ({"power": "min"}, {"power": -1}),
        ({"power": "max", "noise": "max"}, {"power": 7}),
        ({"power": "last"}, {"power": 5}),
    ],
)
def test_an_episode_has_one_figure_for_each_finite_name(info, expected):
    check_tasks(config := config_of(info))
    simulator = Simulator(config.env, describe([config.env]).spaces)
    for seed in 0, 1:
        simulator.reset(seed)
        while simulator.running:
            simulator.step(np.zeros(1))
        assert simulator.episode().info == expected


@pytest.mark.parametrize(
    ("name", "words"),
    [("powr", "no step.*joint.heat.*did you mean power"), ("pose", "'pose' is none .array of 3")],
)
def test_a_name_without_a_number_is_refused(name, words):
    with pytest.raises(InputError, match=words):
        check_tasks(config_of([name]))


def test_scores_leave_faults_out_and_weigh_tasks_alike():
    values = [1.0, 2.0, 6.0]
    episodes = [Episode(0, info={"energy": value}, task="a") for value in values]
    scores = score([*episodes, Episode(0, fault="crash", info={"energy": 99}, task="a")])
    assert scores.info == {"energy": 3}
    expected = stats.ttest_1samp(values, 0).confidence_interval()
    assert scores.info_interval("energy") == pytest.approx(expected, rel=1e-3)
    assert score([*episodes, Episode(0, info={"energy": 5}, task="b")]).info == {"energy": 4}


def test_each_model_of_several_keeps_its_own_names():
    planner = Planner(Sources())
    for names in {}, {"reward_ctrl": "sum"}, {"x_velocity": "mean"}:
        assert planner.config(Path("model"), EnvConfig("Hopper-v5", info=names)).env.info == names
