"""Saved rollouts and files of actions."""

from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest

import footfall
from footfall.core.env_config import EnvConfig, TrackingConfig, WrapperConfig
from footfall.core.model_file import Model
from footfall.core.reports import first_changed
from footfall.core.rollout_file import encode_rollout
from footfall.sims.simulator import EnvChangedError, Simulator
from footfall.sims.task import describe

HOPPER = EnvConfig("Hopper-v5")


def test_the_settings_choose_the_episode_and_its_part(save_rollout, assert_exact, refusal):
    path, episodes = save_rollout(HOPPER, 12, seeds=[3, 4])
    assert np.array_equal(footfall.track("Hopper-v5", path).reference.actions, episodes[3].actions)
    env = footfall.track("Hopper-v5", path, seed=4, start_step=5, steps=4)
    assert np.array_equal(env.reference.states, episodes[4].states[5:10])
    assert_exact(env, [0, 3])
    assert "only the episodes 3, 4" in refusal("Hopper-v5", path, seed=0)
    assert "only 12 steps" in refusal("Hopper-v5", path, start_step=12)
    assert "only 7 from step 5" in refusal("Hopper-v5", path, start_step=5, steps=8)


def test_a_rollout_of_another_env_says_which_to_give(save_rollout, refusal):
    path, _ = save_rollout(EnvConfig("Hopper-v5", {"frame_skip": 2, "width": 64}), 3)
    assert "give --env Hopper-v5 --set" in refusal("Walker2d-v5", path)
    assert '"frame_skip": 2' in refusal("Hopper-v5", path)
    more = {"frame_skip": 2, "reset_noise_scale": 0}
    assert "leave out env.kwargs.reset_noise_scale" in refusal("Hopper-v5", path, kwargs=more)
    assert len(footfall.track("Hopper-v5", path, kwargs={"frame_skip": 2}).reference) == 3


def test_a_rollout_may_end_in_a_fall_and_not_go_past_one(save_rollout, assert_exact, refusal):
    path, episodes = save_rollout(HOPPER, 100, size=1)
    assert episodes[0].terminated[-1]
    fall = len(episodes[0].actions)
    assert_exact(footfall.track("Hopper-v5", path), [0, fall - 1])
    path, _ = save_rollout(HOPPER, 100, size=1, past_termination=True)
    assert f"at step {fall}, " in (message := refusal("Hopper-v5", path))
    assert f"env.tracking.steps={fall} " in message
    assert len(footfall.track("Hopper-v5", path, steps=fall).reference) == fall


def test_wrappers_may_change_actions_and_not_repeat_them(save_rollout, assert_exact, refusal):
    def under(name):
        return save_rollout(replace(HOPPER, wrappers=(WrapperConfig(f"tracking_envs:{name}"),)), 6)

    path, episodes = under("Halved")
    env = footfall.track("Hopper-v5", path)
    assert np.array_equal(env.reference.actions, episodes[0].actions / 2)
    assert_exact(env, [0, 3])
    assert "without the wrappers" in refusal("Hopper-v5", under("Twice")[0])


def test_a_noisy_tracking_models_rollout_is_a_reference_too(save_rollout, assert_exact):
    tracking = TrackingConfig("walk", reset_step=50, action_noise=0.1)
    path, episodes = save_rollout(EnvConfig("Walker2d-v5", tracking=tracking), 5)
    rows = assert_exact(footfall.track("Walker2d-v5", path), [0, 2])
    assert np.array_equal([row[0] for row in rows], episodes[0].states[1:])


def test_a_rollout_of_another_machine_keeps_its_states(save_rollout, refusal):
    path, episodes = save_rollout(HOPPER, 12)

    def rewrite(states):
        path.write_bytes(encode_rollout(Model.read(path), {0: replace(episodes[0], states=states)}))

    rounded = episodes[0].states.astype(np.float32).astype(np.float64)
    rewrite(rounded)
    assert np.array_equal(footfall.track("Hopper-v5", path).reference.states, rounded)
    rounded[8, 2] += 0.01  # the height
    rewrite(rounded)
    assert refusal("Hopper-v5", path).startswith("at step 7, ")


def test_actions_start_from_the_simulators_own_reset(save_actions, assert_exact):
    actions = np.random.default_rng(0).uniform(-0.2, 0.2, (10, 3))
    env = footfall.track("Hopper-v5", save_actions(actions), seed=7, start_step=2)
    bare = gym.make("Hopper-v5")
    bare.reset(seed=7)
    expected = [bare.step(action)[1] for action in actions]
    assert [row[4]["simulator_reward"] for row in assert_exact(env, [0, 5])] == expected[2:]


def with_value(value):
    actions = np.zeros((9, 3))
    actions[4, 2] = value
    return actions


@pytest.mark.parametrize(
    ("actions", "words"),
    [
        (np.zeros((9, 4)), "at step 0, the action of"),
        (np.zeros((3, 9)), "must be [steps, 3]"),
        (np.float64(0), "must be [steps, 3]"),
        (np.zeros((0, 3)), "shorter than one step"),
        (with_value(np.nan), "at step 4, value 2 "),
        (with_value(1.5), "is 1.5, and must be from -1 to 1"),
        (np.zeros((9, 3), complex), "real numbers"),
        (np.zeros((9, 3), object), "no .npy of plain numbers"),
        (np.zeros((10_001, 3)), "10,000 at most"),
    ],
)
def test_wrong_actions_are_refused(actions, words, save_actions, refusal):
    assert words in refusal("Hopper-v5", save_actions(actions))


def test_actions_that_fall_name_the_step(save_actions, refusal):
    actions, bare = -np.ones((100, 3)), gym.make("Hopper-v5")
    bare.reset(seed=0)
    fall = next(step for step, action in enumerate(actions) if bare.step(action)[2])
    message = refusal("Hopper-v5", save_actions(actions))
    assert message.startswith(f"at step {fall}, the simulator terminates")
    assert len(footfall.track("Hopper-v5", save_actions(actions), steps=fall).reference) == fall


def test_files_that_are_no_reference(tmp_path, save_rollout, refusal):
    assert f"there is no file {tmp_path}/a.npy" in refusal("Hopper-v5", tmp_path / "a.npy")
    for name, words in {"a.npy": "no .npy", "a.csv": "no model", "a.mot": "give --env"}.items():
        (tmp_path / name).write_text("1, 2, 3")
        assert words in refusal("Hopper-v5", tmp_path / name)
    Model.read(path := save_rollout(HOPPER, 1)[0]).write(path)
    assert "no saved rollout" in refusal("Hopper-v5", path)


def test_a_process_loads_a_reference_once_until_it_changes(save_actions):
    path = save_actions(np.zeros((5, 3)))
    first = footfall.track("Hopper-v5", path).reference
    assert footfall.track("Hopper-v5", path, reset_step=2, action_noise=0.1).reference is first
    assert footfall.track("Hopper-v5", path, kwargs={"frame_skip": 1}).reference is not first
    assert not first.actions.flags.writeable
    assert footfall.track("Hopper-v5", save_actions(np.full((5, 3), 0.1))).reference.actions.all()


def test_a_changed_file_is_another_task(save_actions, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    env = replace(HOPPER, tracking=TrackingConfig("~/actions.npy"))
    save_actions(np.zeros((5, 3)))
    task = describe([env])
    save_actions(np.full((5, 3), 0.1))
    assert first_changed(task.sources, describe([env]).sources) == "the reference ~/actions.npy"
    with pytest.raises(EnvChangedError):
        Simulator(env, task.spaces, task.sources).reset(0)
