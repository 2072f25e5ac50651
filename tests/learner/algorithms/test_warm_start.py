import re

import numpy as np
import pytest
import torch

from footfall.core.errors import InputError
from footfall.core.recipe import CriticConfig, NetworkConfig

OBSERVATIONS = np.random.default_rng(0).normal(4, 3, (50, 5)).astype(np.float32)


@pytest.fixture
def make_model(make_algorithm):
    def make(name, **settings):
        policy = make_algorithm(name, seed=7, **settings).policy
        policy.observe(torch.tensor(OBSERVATIONS))
        policy.actor.out.weight.detach().mul_(10)
        return policy

    return make


@pytest.mark.parametrize("heads", [(1, 1), (1, 4), (4, 4)], ids=str)
@pytest.mark.parametrize("source", ["sac", "ddpg"])
@pytest.mark.parametrize("name", ["sac", "td3"])
def test_a_warm_start_acts_as_its_model_whatever_it_then_observes(
    name, source, heads, make_model, make_algorithm
):
    model = make_model(source, heads=heads[0], critics=2)
    algorithm = make_algorithm(name, heads=heads[1])
    algorithm.start_from(model)
    algorithm.policy.observe(torch.full((10_000, 5), -100.0))
    np.testing.assert_allclose(
        algorithm.policy.decide(OBSERVATIONS), model.decide(OBSERVATIONS), atol=1e-5
    )


def test_sac_keeps_a_models_spread_or_else_starts_with_a_narrow_one(make_model, make_algorithm):
    inputs, algorithm = torch.randn(6, 5), make_algorithm("sac")
    model = make_model("sac")
    algorithm.start_from(model)
    torch.testing.assert_close(algorithm.actor.gaussian(inputs), model.actor.gaussian(inputs))
    algorithm.start_from(make_model("td3"))
    assert algorithm.actor.gaussian(inputs)[1].exp().max() < 0.15


def test_targets_start_from_the_model_too(make_model, make_algorithm):
    model, algorithm = make_model("td3", heads=2), make_algorithm("td3", heads=2)
    algorithm.start_from(model.double())
    model.float()
    for target, network in [
        (algorithm.target_actor, model.actor),
        (algorithm.target_critic, model.critic),
    ]:
        torch.testing.assert_close(target.network.state_dict(), network.state_dict())


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ({"actor": NetworkConfig((16, 8))}, "algorithm.actor.hidden is (16, 16), but the model"),
        ({"actor": NetworkConfig((16, 16), activation="tanh")}, "algorithm.actor.activation"),
        ({"observation_clip": None}, "algorithm.observation_clip"),
        ({"heads": 3}, "algorithm.heads is 2, but the model to start from has 3"),
        ({"heads": 2, "critic": CriticConfig((8,))}, "algorithm.critic.hidden"),
        ({"observations": 6}, "observation size of 6, but the env's is 5"),
    ],
)
def test_a_model_of_another_shape_is_refused(model, message, make_algorithm):
    with pytest.raises(InputError, match=re.escape(message)):
        make_algorithm(heads=2).start_from(make_algorithm(**model).policy)


@pytest.mark.parametrize("name", ["sac", "td3"])
def test_every_head_learns_a_teachers_actions(name, make_algorithm, make_batch):
    def teacher(batch):
        return (0.5 * batch.observation[:, :3]).tanh()

    algorithm = make_algorithm(name, heads=2, imitation_rate=0.01)
    for batch in map(make_batch, range(300)):
        algorithm.imitate(batch.observation, teacher(batch))
    fresh = make_batch(1000)
    actions = algorithm.actor(fresh.observation)
    assert (actions - teacher(fresh)).abs().mean((1, 2)).max() < 0.07
    if name == "sac":
        assert algorithm.actor.gaussian(fresh.observation)[1].exp().max() < 0.2
    else:
        torch.testing.assert_close(algorithm.target_actor.network(fresh.observation), actions)


@pytest.mark.parametrize("alone", [True, False])
def test_imitation_beside_reward_leaves_the_spread_to_the_temperature(
    alone, make_algorithm, make_batch
):
    algorithm, batch = make_algorithm("sac"), make_batch()
    before = algorithm.actor.out.bias.detach().clone()
    algorithm.imitate(batch.observation, batch.action, alone)
    assert (algorithm.actor.out.bias != before).flatten().tolist() == [True] * 3 + [alone] * 3
