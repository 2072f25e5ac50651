import gymnasium as gym
import numpy as np
import pytest

from footfall.actors.stepping import Stepper
from footfall.core.env_config import EnvConfig, WrapperConfig
from footfall.core.records import Transitions
from footfall.sims.task import describe


def play(env, seeds, width=3, action=0.0):
    """All the transitions and episodes of the seeds."""
    spaces = describe([env]).spaces
    stepper, waiting, parts, episodes = Stepper(env, spaces, width), iter(seeds), [], []
    while len(episodes) < len(seeds):
        steps, ended = stepper.step(
            lambda rows: np.full((len(rows), spaces.action_size), action, np.float32), waiting
        )
        parts.append(steps)
        episodes += ended
    return Transitions.join(parts), sorted(episodes, key=lambda episode: episode.seed)


@pytest.mark.parametrize("terminate_at", [None, 4, 10])
def test_no_transition_spans_two_episodes_and_only_termination_is_terminal(terminate_at):
    steps, _ = play(EnvConfig("toy_envs:Clock-v0", {"terminate_at": terminate_at}), range(8))
    assert len(steps) == 8 * (terminate_at or 10)
    np.testing.assert_array_equal(steps.next_observation, steps.observation + np.array([0, 1]))
    np.testing.assert_array_equal(steps.terminated, steps.next_observation[:, 1] == terminate_at)
    assert len(set(zip(steps.episode, steps.observation[:, 0], strict=True))) == 8
    assert len(set(steps.episode)) == 8


def test_an_action_is_scaled_once_and_stored_unscaled():
    steps, episodes = play(EnvConfig("toy_envs:Aim-v0"), [0], action=0.5)
    assert episodes[0].fault is None
    np.testing.assert_array_equal(steps.action, 0.5)
    np.testing.assert_array_equal(steps.next_observation[:, 1:3], [[8, -62.5]] * 10)


def test_episodes_equal_a_plain_gymnasium_loop():
    _, episodes = play(EnvConfig("Hopper-v5"), range(5), action=0.25)
    for episode in episodes:
        env, rewards, done = gym.make("Hopper-v5"), [], False
        env.reset(seed=episode.seed)
        while not done:
            _, reward, terminated, truncated, _ = env.step(np.full(3, 0.25, np.float32))
            rewards.append(reward)
            done = terminated or truncated
        assert (episode.length, episode.fell) == (len(rewards), True)
        assert episode.env_reward == episode.shaping_reward == pytest.approx(sum(rewards))


@pytest.mark.parametrize(
    ("env", "fell"),
    [
        (EnvConfig("HalfCheetah-v5", time_limit=5), None),
        (EnvConfig("Hopper-v5", time_limit=5), False),
        (EnvConfig("toy_envs:Clock-v0", {"terminate_at": 3}), None),
        (EnvConfig("toy_envs:Clock-v0", {"terminate_at": 10}, termination_is_fall=True), True),
        (EnvConfig("toy_envs:Clock-v0", termination_is_fall=True), False),
        (
            EnvConfig("toy_envs:Clock-v0", {"info": {"2": {"fell": True}, "3": {"fell": False}}}),
            True,
        ),
    ],
)
def test_what_counts_as_a_fall(env, fell):
    assert play(env, [0])[1][0].fell is fell


def test_the_shaping_reward_is_trained_on_and_both_are_scored():
    steps, (episode,) = play(EnvConfig("toy_envs:Clock-v0", shaping="toy_envs:doubled"), [0])
    assert steps.reward.tolist() == [2] * 10
    assert (episode.shaping_reward, episode.env_reward) == (20, 10)


def test_wrappers_change_what_is_trained_on_but_not_the_env_reward():
    wrappers = (WrapperConfig("toy_envs:Offset", {"by": 4}),)
    _, episodes = play(EnvConfig("toy_envs:Clock-v0", wrappers=wrappers), [0, 1], width=1)
    assert [(each.shaping_reward, each.env_reward) for each in episodes] == [(50, 10)] * 2


def test_an_action_without_dimensions_and_a_reward_with_one():
    _, (episode,) = play(EnvConfig("toy_envs:Scalar-v0"), [0], action=0.5)
    assert (episode.fault, episode.env_reward) == (None, 5)


def test_success_at_any_step_counts():
    info = {"2": {"success": 1.0}, "3": {"success": 0.0}}
    assert play(EnvConfig("toy_envs:Clock-v0", {"info": info}), [0])[1][0].success is True
