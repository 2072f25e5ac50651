import json
from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import pytest
from peers import referee


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr(referee, "time", SimpleNamespace(monotonic=lambda: clock.now))
    return clock


@pytest.fixture
def judge(clock, monkeypatch, tmp_path):
    class Exam(gym.Env):
        """One step of a second. It pays the first action on screening seeds, else the second."""

        observation_space = action_space = gym.spaces.Box(0, 1000, (2,), np.float64)

        def reset(self, *, seed=None, options=None):
            self._fresh = seed < 1_000_000
            return np.zeros(2), {}

        def step(self, action):
            clock.now += 1
            return np.zeros(2), action[int(self._fresh)], True, False, {}

    spec = gym.envs.registration.EnvSpec("Exam-v0", Exam, disable_env_checker=True)
    monkeypatch.setitem(gym.registry, "Exam-v0", spec)
    return referee.Referee("Exam-v0", 100, 0, 30, {}, launched=-2, out=str(tmp_path / "out"))


def play(judge, clock, models):
    """Train for 10 s before each model, which is a pair: its screening and fresh returns."""
    answers = []
    for steps, model in enumerate(models):
        clock.now += 10
        answers.append(judge.play_on(lambda rows, m=model: np.tile(m, (len(rows), 1)), steps, 0))
    with open(judge.out) as file:  # noqa: PTH123
        return answers, json.load(file)


def test_a_score_counts_once_it_holds_on_fresh_seeds_and_evaluation_is_off_the_clock(judge, clock):
    answers, outcome = play(judge, clock, [(150, 99), (100, 120)])
    assert answers == [True, False]
    assert outcome["reached"] == [22, 1, 120]
    assert outcome["notes"]["evaluation_s"] == 60


def test_a_model_that_fails_the_screening_never_counts_and_the_limit_ends_the_trial(judge, clock):
    answers, outcome = play(judge, clock, [(10, 500), (74, 500), (99, 500)])
    assert answers == [True, True, False]
    assert (outcome["reached"], outcome["seconds"]) == (None, 32)
    assert outcome["curve"] == [[12, 0, 10], [22, 1, 74], [32, 2, 99]]
    assert outcome["notes"]["evaluation_s"] == 3 + 3 + 10  # two glances, and a whole screening
