"""The stepping loop with its simulators on threads."""

import threading
from contextlib import closing
from itertools import count

import gymnasium as gym
import numpy as np
import pytest
from toy_envs import Clock

from footfall.actors.stepping import Stepper
from footfall.core.env_config import EnvConfig
from footfall.core.records import Transitions
from footfall.sims.task import describe


def stepper_of(env, width, threads):
    return closing(Stepper(env, describe([env]).spaces, width, threads))


def step(stepper, seeds):
    return stepper.step(lambda rows: np.tanh(rows[:, : stepper.spaces.action_size]), seeds)


def play(env, threads):
    """The episodes of ten seeds, and their transitions as a sorted list of rows."""
    seeds, parts, episodes = iter(range(10)), [], []
    with stepper_of(env, 4, threads) as stepper:
        while len(episodes) < 10:
            transitions, ended = step(stepper, seeds)
            parts.append(transitions)
            episodes += ended
    steps = Transitions.join(parts)
    _, *columns = vars(steps).values()
    table = np.column_stack(columns)
    runs = sorted(table[steps.episode == number].tolist() for number in set(steps.episode))
    return sorted(episodes, key=lambda episode: episode.seed), runs


@pytest.fixture
def watched(monkeypatch):
    """An env that calls `watch(env, method)` before each of its methods."""

    def config(watch):
        class Watched(Clock):
            def __init__(self):
                super().__init__()
                watch(self, "build")

            def reset(self, **options):
                watch(self, "reset")
                return super().reset(**options)

            def step(self, action):
                watch(self, "step")
                return super().step(action)

            def close(self):
                watch(self, "close")

        spec = gym.envs.registration.EnvSpec("Watched-v0", Watched, max_episode_steps=3)
        monkeypatch.setitem(gym.registry, spec.id, spec)
        return EnvConfig(spec.id)

    return config


@pytest.mark.parametrize("threads", [3, 4])
@pytest.mark.parametrize(
    "env",
    [
        EnvConfig("Hopper-v5", time_limit=30),
        EnvConfig("faulty_envs:Faulty-v0", {"fault": "nan", "seeds": [1, 6]}, time_limit=5),
        EnvConfig(
            "faulty_envs:Faulty-v0", {"fault": "exception", "at": 0, "seeds": [2]}, time_limit=5
        ),
    ],
)
def test_threads_change_no_episode_and_no_transition(env, threads):
    assert play(env, threads) == play(env, 1)


def test_steps_and_resets_all_wait_at_once(watched):
    env = watched(lambda _, method: method in ("reset", "step") and everyone.wait())
    with stepper_of(env, 4, 4) as stepper:
        # Three begin a round before the fourth, so each of its resets has to meet three steps.
        everyone = threading.Barrier(3, timeout=10)
        results = [step(stepper, iter(range(3)))]
        everyone = threading.Barrier(4, timeout=10)
        results += [step(stepper, count()) for _ in range(5)]
    assert [len(steps) for steps, _ in results] == [0, 3, 4, 4, 1, 3]
    assert [episode.fault for _, ended in results for episode in ended] == [None] * 4


def test_an_env_is_built_stepped_and_closed_on_one_thread(watched):
    calls = []
    env = watched(lambda env, method: calls.append((env, method, threading.current_thread())))
    with stepper_of(env, 6, 3) as stepper:
        calls.clear()
        for _ in range(9):
            step(stepper, count())
    assert {method for _, method, _ in calls} == {"build", "reset", "step", "close"}
    assert len({(env, thread) for env, _, thread in calls}) == 6
    threads = {thread for *_, thread in calls}
    assert len(threads) == 3
    assert not any(thread.is_alive() for thread in threads)


def test_mujoco_going_unstable_is_the_fault_of_that_simulator_alone(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with stepper_of(EnvConfig("HalfCheetah-v5"), 2, 2) as stepper:
        step(stepper, count())
        bad, good = stepper.simulators
        warned, checked = threading.Event(), threading.Event()
        step_bad, step_good = bad.env.step, good.step

        def go_unstable(action):  # and hold back, until the other has looked for warnings
            result = step_bad(action)
            warned.set()
            checked.wait(10)
            return result

        def follow(action):
            warned.wait(10)
            try:
                return step_good(action)
            finally:
                checked.set()

        bad.env.step, good.step = go_unstable, follow
        bad.env.unwrapped.data.qvel[:] = 1e12
        steps, (cut,) = step(stepper, iter(()))
    assert (len(steps), cut.seed) == (1, 0)
    assert "unstable" in cut.fault
