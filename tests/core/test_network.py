import re
from dataclasses import replace

import numpy as np
import pytest
import torch

from footfall.core.errors import InputError
from footfall.core.network import Actor, Critic
from footfall.core.recipe import (
    AlgorithmConfig,
    CriticConfig,
    ExplorationConfig,
    NetworkConfig,
    TowerConfig,
)
from footfall.core.spaces import Spaces

SPACES = Spaces.flat(9, 3)
TOWERS = (TowerConfig(stop=-4, hidden=(8, 6)), TowerConfig(start=-4, hidden=(5, 7)))
ENSEMBLE = AlgorithmConfig(
    name="td3",
    heads=3,
    actor=NetworkConfig((4,), TOWERS, "tanh", rms_norm=False),
    critic=CriticConfig((4,), TOWERS, "selu", rms_norm=False, action_tower=(5,), action_gain=3),
).fitted(SPACES)


def selu(x):
    return 1.0507009873554805 * np.where(x > 0, x, 1.6732632423543772 * np.expm1(x))


def through(layers, member, x, activation):
    for layer in layers:
        x = activation(x @ layer.weight[member].numpy() + layer.bias[member].numpy())
    return x


def test_each_head_of_a_two_tower_actor_reads_the_shared_towers():
    actor = Actor(SPACES, ENSEMBLE).double().requires_grad_(False)
    x = np.random.default_rng(0).normal(size=(5, 9))
    body = through(actor.towers[0], 0, x[:, :5], np.tanh)
    target = through(actor.towers[1], 0, x[:, 5:], np.tanh)
    joined = np.hstack([body, target])
    expected = [through([*actor.hidden, actor.out], head, joined, np.tanh) for head in range(3)]
    np.testing.assert_allclose(actor(torch.tensor(x)), expected, atol=1e-12)


@pytest.mark.parametrize("proposals", [1, 3], ids=["one action for all", "an action a head"])
def test_heads_share_a_critics_towers_and_twins_do_not(proposals):
    critic = Critic(SPACES, ENSEMBLE).double().requires_grad_(False)
    random = np.random.default_rng(0)
    x, actions = random.normal(size=(5, 9)), random.normal(size=(proposals, 5, 3))
    q = critic(torch.tensor(x), torch.tensor(actions))
    assert q.shape == (3, 2, 5)
    for head, twin in np.ndindex(3, 2):
        parts = [
            through(critic.towers[0], twin, x[:, :5], selu),
            through(critic.towers[1], twin, x[:, 5:], selu),
            through(critic.action_tower, twin, 3 * actions[head % proposals], selu),
        ]
        hidden = through(critic.hidden, 2 * head + twin, np.hstack(parts), selu)
        expected = through([critic.out], 2 * head + twin, hidden, np.ravel)
        np.testing.assert_allclose(q[head, twin], expected, atol=1e-12)


def test_a_tower_with_no_layers_passes_its_slice_through_and_hides_the_rest():
    towers = (TowerConfig(stop=2), TowerConfig(start=2, stop=4, hidden=(5,)))
    critic = Critic(SPACES, AlgorithmConfig(critic=CriticConfig(towers=towers)).fitted(SPACES))
    x = torch.randn(6, 9, requires_grad=True)
    critic(x, torch.zeros(1, 6, 3)).sum().backward()
    assert x.grad.any(0).tolist() == [True] * 4 + [False] * 5


def test_hidden_layers_are_normalised_before_their_activation():
    config = AlgorithmConfig(name="td3", actor=NetworkConfig(hidden=(2,))).fitted(SPACES)
    hidden = Actor(SPACES, config).hidden.requires_grad_(False)
    hidden[0].weight.zero_()
    hidden[0].bias.copy_(torch.tensor([-10.0, 70.0]))  # an RMS of 50
    assert hidden(torch.zeros(1, 1, 9)).flatten().tolist() == pytest.approx([0, 1.4])


def test_fitting_fills_only_what_is_open_and_is_idempotent():
    config = AlgorithmConfig(name="ddpg", actor_delay=3, critic=CriticConfig(hidden=()))
    fitted = config.fitted(SPACES)
    assert (fitted.critics, fitted.target_noise, fitted.actor_delay) == (1, 0, 3)
    assert fitted.critic.hidden == ()
    assert fitted.actor.hidden
    assert fitted.fitted(Spaces.flat(400, 20)) == fitted


@pytest.mark.parametrize(
    ("changes", "setting"),
    [
        ({"actor": NetworkConfig(hidden=(8, 0))}, "actor.hidden"),
        ({"critic": CriticConfig(action_tower=(-1,))}, "critic.action_tower"),
        ({"critic": CriticConfig(towers=(TowerConfig(hidden=(0,)),))}, "critic.towers"),
        ({"actor": NetworkConfig(towers=(TowerConfig(start=9),))}, "actor.towers"),
        ({"heads": 21, "actor_rate_spread": -0.05}, "actor_rate_spread"),
        ({"exploration": ExplorationConfig(actor_scales=())}, "exploration.actor_scales"),
    ],
)
def test_an_impossible_network_is_refused_by_the_name_of_its_setting(changes, setting):
    with pytest.raises(InputError, match=re.escape(f"algorithm.{setting}")):
        replace(AlgorithmConfig(), **changes).fitted(SPACES)
