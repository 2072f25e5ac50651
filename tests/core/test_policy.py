import numpy as np
import pytest
import safetensors.torch
import torch

from footfall.core.policy import Policy, vote
from footfall.core.recipe import AlgorithmConfig, CriticConfig, NetworkConfig
from footfall.core.spaces import Field, Spaces


def make(observations=2, actions=1, **settings):
    torch.manual_seed(0)
    return Policy(Spaces.flat(observations, actions), AlgorithmConfig(**settings))


def test_observations_are_standardised_by_all_that_was_observed():
    policy = make()
    policy.observe(torch.tensor([[1.0, 10.0], [1.0, 30.0]]))
    policy.observe(torch.empty(0, 2))
    policy.observe(torch.tensor([[5.0, 10.0], [5.0, 30.0]]))
    # Means 3 and 20, standard deviations 2 and 10.
    assert policy.normalise(torch.tensor([7.0, 15.0])).tolist() == pytest.approx([2, -0.5])


def test_statistics_keep_their_precision_far_from_zero():
    values = np.random.default_rng(0).normal(1e4, 0.1, (20_000, 2)).astype(np.float32)
    policy = make()
    for chunk in torch.tensor(values).split(37):
        policy.observe(chunk)
    np.testing.assert_allclose(policy.statistics.mean, values.mean(0, float), rtol=1e-12)
    np.testing.assert_allclose(policy.statistics.variance, values.var(0, float), rtol=1e-8)


def test_a_constant_feature_is_not_amplified_when_it_moves():
    policy = make(observation_clip=None)
    for _ in range(3):
        policy.observe(torch.tensor([[0.0, 1.1]]).repeat(333, 1))
    assert policy.normalise(torch.tensor([0.0, 1.1])).tolist() == [0, 0]
    assert policy.normalise(torch.tensor([0.5, 0.85])).tolist() == pytest.approx([0.5, -0.25])


def test_a_far_value_is_clipped():
    policy = make(observation_clip=4.0)
    policy.observe(torch.tensor([[1.0, 1.0], [-1.0, -1.0]]))
    assert policy.normalise(torch.tensor([9.0, -9.0])).tolist() == [4, -4]


@pytest.mark.parametrize("size", [1e-3, 1.0, 1e4])
def test_a_rare_event_is_of_ordinary_size_in_any_units(size):
    policy = make(1, observation_clip=None)
    chunk = torch.zeros(1000, 1)
    chunk[0] = size  # 32 standard deviations out
    for _ in range(200):
        policy.observe(chunk)
    # As events grow rare, the spread √(E x⁴ ÷ 3 E x²) tends to their size ÷ √3.
    assert policy.normalise(chunk[0]).item() == pytest.approx(3**0.5, rel=0.02)


@pytest.mark.parametrize("step", [0, 500, 7999])
def test_one_absurd_value_does_not_flatten_its_feature(step):
    policy = make(1)
    values = torch.tensor(np.random.default_rng(step).normal(3, 2, (8000, 1)), dtype=torch.float32)
    values[step] = 1e9
    for chunk in values.split(100):
        policy.observe(chunk)
    assert 0.1 < policy.normalise(torch.tensor([5.0])).item() < 1.1  # one σ out


def test_fixed_statistics_ignore_later_observations():
    policy = make()
    policy.statistics.fix(mean=torch.tensor([1.0, 0.0]), variance=torch.tensor([4.0, 0.0]))
    policy.observe(torch.full((10_000, 2), 1e3))
    assert policy.normalise(torch.tensor([5.0, 3.0])).tolist() == [2, 3]


def test_without_normalisation_observations_pass_unchanged():
    policy = make(normalise_observations=False)
    policy.observe(torch.randn(10, 2))
    assert policy.normalise(torch.tensor([100.0, -3.0])).tolist() == [100, -3]


def test_act_takes_the_envs_observation_and_answers_in_its_units():
    spaces = Spaces((Field(("b",), (1,)), Field(("a",), (1,))), (0.0, -4.0), (10.0, 4.0), (2,))
    policy = Policy(spaces, AlgorithmConfig(actor=NetworkConfig(hidden=()))).requires_grad_(False)
    policy.observe(torch.tensor([[1.0, -1.0], [5.0, 1.0]]))
    policy.actor.out.weight.copy_(torch.eye(2, 4))
    policy.actor.out.bias.zero_()
    action = policy.act({"a": np.array([-1.0]), "b": np.array([4.0])})
    assert action.dtype == np.float32
    assert action.tolist() == pytest.approx([5 + 5 * np.tanh(0.5), 4 * np.tanh(-1)])


def test_one_loud_critic_cannot_outvote_two_quiet_ones():
    first = [[900.0, 0.0, 100.0], [-5.2, -5.0, -5.2], [0.01, 0.03, 0.01]]
    second = [[7.0, 7.0, 7.0], [0.0, 0.0, 1.0], [-3.0, -2.0, -1.0]]  # one critic is indifferent
    assert vote(torch.tensor([first, second]).permute(1, 2, 0)).tolist() == [1, 2]


def test_an_ensemble_takes_the_proposal_that_its_critics_prefer():
    networks = {"actor": NetworkConfig(hidden=()), "critic": CriticConfig(hidden=())}
    policy = make(1, 1, name="ddpg", heads=3, **networks).requires_grad_(False)
    # The heads propose tanh of x, -x and 0.5; two critics score +action, and one -100 × action.
    policy.actor.out.weight.copy_(torch.tensor([1.0, -1.0, 0.0]).view(3, 1, 1))
    policy.actor.out.bias.copy_(torch.tensor([0.0, 0.0, 0.5]).view(3, 1, 1))
    policy.critic.out.weight.copy_(torch.tensor([[3, 1.0], [0, -100], [-2, 2]]).view(3, 2, 1))
    actions = policy.decide(np.array([[2.0], [-1.0], [0.1], [0.7]], np.float32))
    np.testing.assert_allclose(actions[:, 0], np.tanh([2, 1, 0.5, 0.7]), rtol=1e-6)


@pytest.mark.parametrize("heads", [1, 3])
def test_a_saved_policy_in_float64_acts_alike_alone_and_in_a_batch(heads):
    trained, loaded = make(17, 6, heads=heads), make(17, 6, heads=heads).double()
    observations = np.random.default_rng(0).normal(3, 2, (200, 17)).astype(np.float32)
    trained.observe(torch.tensor(observations))
    loaded.load_state_dict(safetensors.torch.load(safetensors.torch.save(trained.state_dict())))
    batched = loaded.decide(observations)
    assert batched.dtype == np.float32
    np.testing.assert_array_equal(batched, [loaded.act(row) for row in observations])
    np.testing.assert_array_equal(batched, trained.double().decide(observations))


def test_only_an_ensemble_carries_critics():
    def parts(policy):
        return {name.split(".")[0] for name in policy.state_dict()}

    assert parts(make()) == {"statistics", "actor"}
    assert parts(make(heads=2)) == {"statistics", "actor", "critic"}
