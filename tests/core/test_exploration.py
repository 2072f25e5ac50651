import numpy as np
import pytest
import torch

from footfall.core.exploration import Explorer
from footfall.core.policy import Policy
from footfall.core.recipe import AlgorithmConfig, ExplorationConfig
from footfall.core.spaces import Spaces

ACTIONS = 4000  # so that one decision shows its σ to about 1%
WINNER = ExplorationConfig(
    noise=0.05, every=5, episode_decay=0.999998, decision_decay=0.9, actor_scales=(0, 1, 2)
)


def constant_policy(outputs=0.0, actions=ACTIONS, **settings):
    """A policy whose last layer gives `outputs`, whatever it observes."""
    policy = Policy(Spaces.flat(1, actions), AlgorithmConfig(**settings)).requires_grad_(False)
    policy.actor.out.weight.zero_()
    policy.actor.out.bias.copy_(torch.as_tensor(outputs))
    return policy


def decide(explorer, envs=1):
    return explorer.decide(np.zeros((envs, 1), np.float32))


def test_sac_samples_its_squashed_gaussian():
    policy = constant_policy(np.repeat([0.7, np.log(0.3)], ACTIONS))
    actions = decide(Explorer(policy, 2, seed=0, actor=0), 2)
    assert actions.dtype == np.float32
    assert np.arctanh(actions).mean(1) == pytest.approx([0.7, 0.7], abs=0.02)
    assert np.arctanh(actions).std(1) == pytest.approx([0.3, 0.3], rel=0.05)


def test_gaussian_noise_is_added_to_the_action_and_clipped():
    exploration = ExplorationConfig(noise=0.1)
    policy = constant_policy(np.arctanh(0.9), name="td3", exploration=exploration)
    actions = decide(Explorer(policy, 1, seed=0, actor=0))
    assert actions.max() == 1
    assert (actions == 1).mean() == pytest.approx(0.1587, abs=0.02)  # one σ above the mean


@pytest.mark.parametrize(("actor", "m"), [(0, 0), (1, 1), (2, 2), (4, 1)])
def test_the_schedule_perturbs_every_fifth_decision_less_and_less(actor, m):
    explorer = Explorer(constant_policy(name="ddpg", exploration=WINNER), 1, seed=0, actor=actor)
    explorer.episodes = 346_573  # 0.999998 to this power is a half
    sigmas = [decide(explorer).std() for _ in range(15)]
    expected = [0, 0, 0, 0, 0.025, 0, 0, 0, 0, 0.0225, 0, 0, 0, 0, 0.02025]
    assert sigmas == pytest.approx(m * np.array(expected), rel=0.04)


def test_a_new_episode_restarts_the_schedule_of_its_env_alone():
    explorer = Explorer(constant_policy(name="ddpg", exploration=WINNER), 2, seed=0, actor=1)
    for _ in range(7):
        decide(explorer, 2)
    explorer.begin_episode(1)
    sigmas = np.array([decide(explorer, 2).std(1) for _ in range(5)])
    assert sigmas[:, 0] == pytest.approx([0, 0, 0.045, 0, 0], rel=0.04)
    assert sigmas[:, 1] == pytest.approx([0, 0, 0, 0, 0.05], rel=0.04)


def test_an_env_keeps_one_head_for_an_episode_and_meets_them_all():
    proposals = np.arctanh([0.1, 0.2, 0.3]).reshape(3, 1, 1)
    quiet = ExplorationConfig(noise=0.0)
    policy = constant_policy(proposals, actions=1, name="ddpg", heads=3, exploration=quiet)
    explorer = Explorer(policy, 2, seed=0, actor=0)
    seen = []
    for _ in range(40):
        explorer.begin_episode(0)
        seen.append(decide(explorer, 2))
        np.testing.assert_array_equal(decide(explorer, 2), seen[-1])
    restarted, continuing = np.rint(10 * np.hstack(seen))
    assert set(restarted) == {1, 2, 3}
    assert len(set(continuing)) == 1


def test_noise_follows_from_the_seed_and_differs_between_actors_and_envs():
    def actions(seed, actor):
        return decide(Explorer(constant_policy(actions=1), 2, seed, actor), 2).ravel().tolist()

    assert actions(0, 1) == actions(0, 1)
    assert len({*actions(0, 1), *actions(1, 0), *actions(0, 0)}) == 6


def test_weights_loaded_in_place_take_effect():
    policy = constant_policy(name="td3")
    explorer = Explorer(policy, 1, seed=0, actor=0)
    decide(explorer)
    policy.load_state_dict(constant_policy(np.arctanh(0.3), name="td3").state_dict())
    assert decide(explorer).mean() == pytest.approx(0.3, abs=0.02)


@pytest.mark.parametrize("name", ["sac", "td3"])
def test_correlated_noise_keeps_its_size_and_forgets_at_an_episodes_start(name):
    sac = name == "sac"
    exploration = ExplorationConfig(correlation=0.8, noise=0 if sac else 0.1)
    outputs = np.repeat([0, np.log(0.1)], ACTIONS) if sac else 0.0
    explorer = Explorer(constant_policy(outputs, name=name, exploration=exploration), 2, 0, 0)
    steps = [decide(explorer, 2) for _ in range(2)]
    explorer.begin_episode(1)
    steps = np.array([*steps, decide(explorer, 2)])
    assert steps.std(2) == pytest.approx(np.full((3, 2), 0.1), rel=0.05)
    assert np.corrcoef(steps[:, 0])[0] == pytest.approx([1, 0.8, 0.64], abs=0.04)
    assert np.corrcoef(steps[:, 1])[1] == pytest.approx([0.8, 1, 0], abs=0.04)
