"""Task embedding's objective, term by term, and its rounds, with no simulator."""

from dataclasses import replace
from math import atanh, tanh

import numpy as np
import pytest
import torch

from footfall.core.config import Config
from footfall.core.errors import InputError
from footfall.core.exploration import Explorer
from footfall.core.recipe import AlgorithmConfig, CriticConfig, EmbeddingConfig, NetworkConfig
from footfall.core.records import Chunk, Label, Transitions
from footfall.core.spaces import Field, Spaces
from footfall.learner.algorithms import build
from footfall.learner.algorithms.te_ppo import WindowedMinibatch
from footfall.learner.rounds import Rounds
from footfall.learner.windows import Windows

from .test_ppo import DEVICES

TASKS = ("left", "right")
SPACES = replace(Spaces.flat(3, 1), tasks=TASKS)  # one value, then the one-hot
CHOICES = Spaces((Field((), (3,)),), (0,), (1,), (), "int64", TASKS)
NO_TERMS = {"policy_entropy_reward": 0, "inference_weight": 0, "encoder_entropy_weight": 0}


def new(spaces=SPACES, device="cpu", seed=0, **settings):
    small = {"actor": NetworkConfig((16,)), "critic": CriticConfig((16,)), "average_over": 1}
    small |= {"name": "te-ppo", "round_steps": 128, "batch_size": 64, "epochs": 3}
    return build(AlgorithmConfig(**small | settings), spaces, torch.device(device), seed)


def by_hand(**settings):
    """No hidden layers, and one latent.

    The task `left` has z ~ N(0.5, 0.1), the policy is N(tanh z, e^value), the inference is
    N(last value − first value, 2), and the critic gives z.
    """
    ppo = new(
        actor=NetworkConfig(()),
        critic=CriticConfig(()),
        embedding=EmbeddingConfig(latents=1, encoder=(), inference=(), window=2, gain=1),
        normalise_observations=False,
        **{"reward_scale": 1} | NO_TERMS | settings,
    )
    weights = {
        ppo.encoder.network.out: [[atanh(0.5), 0], [0, 0]],
        ppo.actor.out: [[0, 1], [1, 0]],
        ppo.inference.network.out: [[-1, 0], [1, 0]],
        ppo.critic.out: [[0], [1], [0], [0]],
    }
    for layer, rows in weights.items():
        layer.weight.detach().copy_(torch.tensor(rows))
        layer.bias.detach().zero_()
    ppo.actor.log_std.detach().zero_()
    return ppo


def step(value=0.0, action=1.0, log_prob=0.0, advantage=0.0, value_target=0.6):
    """Of the task `left`, with ε = 1, so z = 0.6. The value went from 1 to 3.6."""
    rows = [value, 1, 0, 1], [action], log_prob, advantage, value_target, [[1, 1, 0], [3.6, 1, 0]]
    return WindowedMinibatch(*(torch.tensor([row], dtype=torch.float32) for row in rows))


def bonus(ppo, batch):
    return float(ppo.bonus(batch.observation, batch.action, batch.window))


def encoder_gradient(ppo, loss):
    """For the biases of the mean and of σ."""
    return torch.autograd.grad(loss, ppo.encoder.network.out.bias)[0].flatten().tolist()


def test_the_reward_gains_the_softplus_of_the_policys_entropy():
    ppo = by_hand(policy_entropy_reward=0.02)
    # H = ½ ln 2πe + ln σ = 1.41894 + value;  softplus H = ln(1 + e^H)
    assert bonus(ppo, step(value=0)) == pytest.approx(0.02 * 1.63563, rel=1e-4)
    assert bonus(ppo, step(value=-3)) == pytest.approx(0.02 * 0.187105, rel=1e-4)


def test_the_reward_loses_the_inference_cross_entropy():
    # q = N(2.6, 2), so −ln q(0.6) = ½ + ln 2 + ½ ln 2π
    assert bonus(by_hand(inference_weight=0.05), step()) == pytest.approx(-0.05 * 2.112086)


def test_the_terms_keep_their_size_beside_a_scaled_reward():
    fixed = by_hand(inference_weight=1, reward_scale=3)
    running = by_hand(inference_weight=1, reward_scale=None)  # a typical reward becomes 0.1
    assert bonus(fixed, step()) == pytest.approx(-3 * 2.112086)
    assert bonus(running, step()) == pytest.approx(-0.1 * 2.112086)


def test_the_objective_gains_the_encoders_entropy():
    ppo = by_hand(encoder_entropy_weight=2e-4)
    loss = ppo.loss(step())
    # H = 1.41894 + ln 0.1.  σ = 0.2 sigmoid(bias), so at 0.1 d ln σ / d bias = ½.
    assert loss.item() == pytest.approx(-2e-4 * -0.883647, rel=1e-4)
    assert encoder_gradient(ppo, loss) == pytest.approx([0, -2e-4 / 2])


def test_the_advantage_reaches_the_encoder_through_the_latent_and_the_critics_error_does_not():
    ppo, mean = by_hand(), tanh(0.6)
    log_prob = -0.5 * (1 - mean) ** 2 - 0.918939
    loss = ppo.loss(step(log_prob=log_prob, advantage=2, value_target=50))
    by_latent = -2 * (1 - mean) * (1 - mean**2)  # −Â d ln π / dz
    # dz / d bias is 1 − 0.5² for the mean's, and ε σ / 2 for σ's.
    assert encoder_gradient(ppo, loss) == pytest.approx([by_latent * 0.75, by_latent * 0.05], 1e-4)


def test_the_cross_entropy_trains_the_inference_network_alone():
    ppo = by_hand(inference_weight=0.05, inference_rate=0.01)
    before = ppo.policy.latents
    ppo.update(step())
    assert ppo.losses()["inference_loss"] == pytest.approx(2.112086)
    assert ppo.inference.network.out.bias[0, 0, 0].item() == pytest.approx(-0.01)  # towards z
    assert ppo.policy.latents == before


def test_each_sigma_keeps_to_its_bounds():
    ppo = by_hand()
    for bias, std in (50, 0.2), (-50, 1e-6):
        ppo.encoder.network.out.bias.detach()[..., 1] = bias
        assert ppo.policy.latents["left"].std == pytest.approx((std,), rel=1e-5)
    _, entropy = ppo.actor.assess(torch.tensor([[-99.0, 0]]), torch.zeros(1, 1))
    assert entropy.item() == pytest.approx(1.41894 - 13.81551)  # ln 1e-6


def test_the_tasks_start_equally_far_apart():
    spaces = replace(Spaces.flat(5, 1), tasks=tuple("abcd"))
    means = np.array([latent.mean for latent in new(spaces).policy.latents.values()])
    np.testing.assert_allclose(means @ means.T, 0.8**2 * np.eye(4), atol=1e-4)


def chunk(life, sequence, episodes, values):
    """Each step adds 1 to its value."""
    rows = np.float32([[value, 1, 0] for value in values])
    nothing = np.zeros(len(rows), np.float32)
    steps = Transitions(
        np.array(episodes),
        rows,
        nothing[:, None],
        nothing,
        rows + np.float32([1, 0, 0]),
        nothing > 0,
    )
    return Chunk(Label("run", life, sequence, 0, 0, 0), steps, nothing)


def test_a_window_spans_chunks_and_rounds_but_no_two_episodes_or_actors_or_a_gap():
    windows = Windows(3)

    def values(*chunks):
        return windows.of_round(list(chunks))[..., 0].tolist()

    assert values(chunk("a", 0, [7, 8, 7], [0, 10, 1])) == [[0, 0, 1], [10, 10, 11], [0, 1, 2]]
    assert values(chunk("b", 1, [7], [30]), chunk("a", 1, [8, 9], [11, 20])) == [
        [30, 30, 31],
        [10, 11, 12],
        [20, 20, 21],
    ]
    assert values(chunk("a", 3, [9], [25])) == [[25, 25, 26]]


def test_a_rounds_targets_hold_the_terms_of_the_reward(monkeypatch):
    ppo, seen = by_hand(policy_entropy_reward=1, discount=0, round_steps=2, epochs=1), []
    rounds = Rounds(ppo, Config(algorithm=ppo.config))
    monkeypatch.setattr(ppo, "update", lambda batch, **_: seen.extend(batch.value_target.tolist()))
    rounds.add(chunk("a", 0, [0, 1], [0, -3]), earns=True)
    assert len(list(rounds.updates(0, 9))) == 1
    assert sorted(seen) == pytest.approx([0.187105, 1.63563], rel=1e-4)


def play(ppo, number, rows=128):
    """One-step episodes that pay for an action on the task's side."""
    explorer, episodes = (
        Explorer(ppo.policy, rows, number, 0, "life"),
        number * rows + np.arange(rows),
    )
    for slot, episode in enumerate(episodes.tolist()):
        explorer.begin_episode(slot, episode)
    observations = np.eye(3, dtype=np.float32)[1 + episodes % 2]
    actions = explorer.decide(observations)
    rewards = np.float32((actions[:, 0] > 0) == episodes % 2)
    steps = Transitions(episodes, observations, actions, rewards, observations, np.ones(rows, bool))
    log_prob = explorer.log_probs(observations, actions, episodes)
    return Chunk(Label("run", "life", number, 0, 0, 0), steps, log_prob)


def learn(ppo, numbers):
    rounds = Rounds(ppo, Config(algorithm=ppo.config))
    for number in numbers:
        rounds.add(play(ppo, number), earns=True)
        assert list(rounds.updates(0, 1000))


def test_an_episode_keeps_its_draw_and_the_next_has_another():
    ppo = by_hand()
    explorer = Explorer(ppo.policy, 500, 0, 0, "life")
    for slot in range(500):
        explorer.begin_episode(slot, slot)
    observations = np.float32([[-99, 1, 0]] * 500)  # where the policy's σ is at its floor
    first = np.arctanh(explorer.decide(observations)[:, 0])
    assert (first.mean(), first.std()) == pytest.approx((0.5, 0.1), abs=0.015)
    explorer.begin_episode(3, 500)
    moved = np.abs(np.arctanh(explorer.decide(observations)[:, 0]) - first) > 1e-4
    assert np.flatnonzero(moved).tolist() == [3]


def test_the_learner_finds_the_latents_that_the_actor_drew():
    ppo = by_hand(epochs=1, batch_size=128)
    learn(ppo, [0])
    assert ppo.losses()["kl"] < 1e-6  # the ratio was 1; with other draws this is about 0.007


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("spaces", [SPACES, CHOICES], ids=["continuous", "discrete"])
def test_it_learns_each_tasks_side_and_a_latent_overrules_the_one_hot(spaces, device):
    ppo = new(spaces, device, actor_rate=0.005)
    learn(ppo, range(6))
    policy, both = ppo.averaged_policy(), np.eye(3, dtype=np.float32)[1:]
    assert (policy.decide(both)[:, 0] > 0).tolist() == [False, True]
    assert (policy.at(policy.latents["right"].mean).decide(both) > 0).all()
    assert not (policy.between("right", "left", 1).decide(both) > 0).any()
    assert (policy.decide(both)[:, 0] > 0).tolist() == [False, True]


@pytest.mark.parametrize("device", DEVICES)
def test_a_resumed_learner_goes_on_as_the_first_does(device):
    first, resumed = new(device=device), new(device=device, seed=1)
    learn(first, [0])
    resumed.load_state_dict(first.state_dict())
    for ppo in first, resumed:
        learn(ppo, [1])
    torch.testing.assert_close(resumed.state_dict(), first.state_dict())


def test_a_new_run_takes_over_a_models_latents_actions_and_inference():
    given, ppo = new().policy, new(seed=1)
    ppo.start_from(given)
    torch.testing.assert_close(
        *(
            {k: v for k, v in p.state_dict().items() if "statistics" not in k}
            for p in (given, ppo.averaged_policy())
        )
    )
    with pytest.raises(InputError, match="te-ppo cannot start from a ppo model"):
        ppo.start_from(new(name="ppo").policy)
    with pytest.raises(InputError, match=r"embedding\.latents is 4, but the model .* has 2"):
        ppo.start_from(new(embedding=EmbeddingConfig(latents=2)).policy)


@pytest.mark.parametrize(
    ("spaces", "words"),
    [
        (Spaces.flat(3, 1), "needs a multi-task env.*--algo ppo"),
        (replace(Spaces.flat(2, 1), tasks=TASKS), "needs some"),
        (replace(SPACES, fields=(*SPACES.fields, Field(("eye",), (20, 20), image=True))), "images"),
    ],
)
def test_an_env_that_does_not_fit_is_refused(spaces, words):
    with pytest.raises(InputError, match=words):
        new(spaces)
