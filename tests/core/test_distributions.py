"""Discrete actions, images and sampling, in spaces and in the policy."""

from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete

from footfall.core.errors import InputError
from footfall.core.exploration import Explorer
from footfall.core.policy import Policy
from footfall.core.recipe import AlgorithmConfig, NetworkConfig
from footfall.sims.task import spaces_of

VECTOR = Box(-1, 1, (2,))


def policy_for(observations, actions, name="ppo", bias=None):
    """With a `bias`, the last layer gives just that."""
    spaces = spaces_of(SimpleNamespace(observation_space=observations, action_space=actions))
    policy = Policy(spaces, AlgorithmConfig(name=name, actor=NetworkConfig((8,))))
    if bias is not None:
        policy.actor.out.weight.detach().zero_()
        policy.actor.out.bias.detach()[0, 0] = torch.tensor(bias)
    return policy


def draws(policy, rows=4000):
    rngs = np.random.default_rng(0).spawn(rows)
    return policy.sample(np.zeros((rows, 2), np.float32), rngs)


@pytest.mark.parametrize(
    "space",
    [Discrete(3, start=-1), MultiDiscrete([[2, 5]], np.int8, start=[[7, 0]]), MultiBinary(2)],
    ids=str,
)
def test_drawn_actions_cover_a_discrete_space_and_stay_in_it(space):
    policy = policy_for(VECTOR, space)
    actions = policy.spaces.to_env(draws(policy, 300))
    assert all(map(space.contains, [*actions, policy.act(VECTOR.sample())]))
    space.seed(0)
    assert {str(a) for a in actions} == {str(space.sample()) for _ in range(300)}


def test_a_discrete_action_can_be_a_key():
    env = gym.make("FrozenLake-v1")  # it looks actions up in a dict
    env.step(policy_for(env.observation_space, env.action_space).act(env.reset(seed=0)[0]))


def test_choices_are_drawn_as_often_as_their_log_probabilities_say():
    odds = [0.1, 0.7, 0.2, 0.25, 0.75, 1000]  # the last is no choice of the second part
    policy = policy_for(VECTOR, MultiDiscrete([3, 2]), bias=np.log(odds).tolist())
    assert policy.act(np.zeros(2)).tolist() == [1, 1]
    pairs, counts = np.unique(draws(policy), axis=0, return_counts=True)
    expected = np.outer(odds[:3], odds[3:5]).ravel()
    np.testing.assert_allclose(counts / 4000, expected, atol=0.02)
    log_probs = Explorer(policy, 1, 0, 0).log_probs(np.zeros((6, 2), np.float32), pairs)
    np.testing.assert_allclose(np.exp(log_probs), expected, rtol=1e-5)


@pytest.mark.parametrize(
    ("name", "bias", "sigma"),
    [("ppo", [0.1], 0.607), ("sac", [0.1, -3], 0.049), ("td3", [0.1], 0.2)],
)
def test_every_algorithm_samples_around_its_best_action(name, bias, sigma):
    actions = draws(policy_for(VECTOR, Box(-1, 1, (1,)), name, bias))
    low, middle, high = np.quantile(actions, [0.1587, 0.5, 0.8413])
    assert middle == pytest.approx(np.tanh(0.1), abs=0.03)
    assert (high - low) / 2 == pytest.approx(sigma, rel=0.05)
    assert np.abs(actions).max() <= 1


@pytest.mark.parametrize("name", ["ppo", "sac", "td3"])
def test_a_rows_draw_depends_on_its_own_generator_alone(name):
    policy, observations = policy_for(VECTOR, VECTOR, name), np.zeros((3, 2), np.float32)
    together = policy.sample(observations, [np.random.default_rng(seed) for seed in (4, 5, 6)])
    alone = policy.sample(observations[:1], [np.random.default_rng(5)])
    np.testing.assert_allclose(together[1], alone[0], atol=1e-6)


def test_pixels_travel_as_bytes_beside_exact_floats_and_are_only_scaled():
    space = Dict(camera=Box(0, 255, (20, 30, 3), np.uint8), speed=VECTOR, seed=0)
    policy = policy_for(space, VECTOR)
    observations = [space.sample() for _ in range(5)]
    flat = np.stack([policy.spaces.flatten(each) for each in observations])
    packed = policy.spaces.pack(flat)
    assert packed.nbytes == 5 * (20 * 30 * 3 + 2 * 4)
    values, pixels = policy.spaces.unpack(packed)
    np.testing.assert_array_equal(values, [each["speed"] for each in observations])
    np.testing.assert_array_equal(pixels, [each["camera"].ravel() for each in observations])
    policy.observe(torch.from_numpy(values))
    np.testing.assert_allclose(policy.read(flat)[:, 2:], pixels / 255, rtol=1e-6)


def test_an_image_gives_the_same_actions_with_its_colours_first_or_last():
    last, first = (
        policy_for(Box(0, 255, shape, np.uint8), VECTOR) for shape in ((24, 40, 3), (3, 24, 40))
    )
    first.load_state_dict(last.state_dict())
    image = np.random.default_rng(0).integers(256, size=(24, 40, 3))
    np.testing.assert_allclose(last.act(image), first.act(image.transpose(2, 0, 1)), atol=1e-6)


@pytest.mark.parametrize(
    ("shape", "features"),
    [
        ((4, 84, 84), 32 * 9 * 9),  # as in Mnih et al. 2013
        ((20, 20), 32),
        ((2, 96, 96, 3), 32 * 10 * 10),
        ((480, 480, 3), 32 * 5 * 5),
        ((128,), 128),  # Atari's memory, and a symbolic grid, are plain values
        ((7, 7, 3), 147),
    ],
)
def test_bytes_of_any_shape_give_a_modest_number_of_features(shape, features):
    space = Box(0, 255, shape, np.uint8)
    policy = policy_for(space, VECTOR)
    assert policy.actor.encoder.outputs == features
    assert VECTOR.contains(policy.act(space.sample()))


def test_actions_of_another_kind_are_refused():
    with pytest.raises(InputError, match=r"env\.wrappers"):
        policy_for(VECTOR, Dict(arm=VECTOR))
