"""Stable-Baselines3's own `train()` is the reference, on the same weights, batches and noise."""

from collections import defaultdict
from itertools import cycle

import gymnasium
import pytest
import stable_baselines3 as sb3
import torch
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.type_aliases import ReplayBufferSamples

from footfall.core.recipe import CriticConfig, NetworkConfig
from footfall.learner.algorithms.adam import Adam

RATE, TAU = 3e-3, 0.2
PLAIN = {
    "actor": NetworkConfig((16, 16), rms_norm=False),
    "critic": CriticConfig((24, 24), rms_norm=False, action_gain=1),
    "soap": False,
    "actor_rate": RATE,
    "critic_rate": RATE,
    "tau": TAU,
    "reward_scale": 1.0,
    "fast_matmul": False,
}
SAC = {"actor_delay": 1, "temperature": 0.3, "temperature_rate": RATE, "target_entropy": -1.0}
CASES = {
    "sac": ("sac", SAC, sb3.SAC, {"ent_coef": "auto_0.3"}),
    "sac at a fixed temperature": (
        "sac",
        SAC | {"temperature_rate": 0.0},
        sb3.SAC,
        {"ent_coef": 0.3},
    ),
    # Noise wide enough to meet its own limit and the actions'.
    "td3": (
        "td3",
        {"target_noise": 0.8, "target_noise_clip": 1.2},
        sb3.TD3,
        {"target_policy_noise": 0.8, "target_noise_clip": 1.2},
    ),
    "ddpg": ("ddpg", {}, sb3.DDPG, {}),
}


class SpacesOnly(gymnasium.Env):
    observation_space = gymnasium.spaces.Box(-10, 10, (5,))
    action_space = gymnasium.spaces.Box(-1, 1, (3,))


def linears(network):
    return [module for module in network.modules() if isinstance(module, torch.nn.Linear)]


def actor_tensors(actor, read):
    """SB3's actor as ours lays it out: [1, inputs, outputs], with SAC's two last layers joined."""
    first, second, *last = linears(actor)
    return [
        torch.cat([read(getattr(layer, kind)) for layer in layers]).view(1, width, -1).mT
        for layers in ([first], [second], last)
        for width in [sum(layer.out_features for layer in layers)]
        for kind in ("weight", "bias")
    ]


def critic_tensors(critic, read):
    return [
        torch.stack([read(getattr(twin, kind)).view(twin.out_features, -1).T for twin in twins])
        for twins in zip(*map(linears, critic.q_networks), strict=True)
        for kind in ("weight", "bias")
    ]


def networks(ours, theirs):
    yield ours.actor, actor_tensors(theirs.actor, torch.detach)
    yield ours.critic, critic_tensors(theirs.critic, torch.detach)
    yield ours.target_critic.network, critic_tensors(theirs.critic_target, torch.detach)
    if hasattr(theirs, "actor_target"):
        yield ours.target_actor.network, actor_tensors(theirs.actor_target, torch.detach)


def record_gradients(ours, theirs, monkeypatch):
    """Each side's gradients, by optimiser, as they are at each step."""
    our_steps, their_steps = defaultdict(list), defaultdict(list)
    step = Adam.step

    def recording_step(self, gradients):
        name = next(name for name, value in vars(ours).items() if value is self)
        our_steps[name.removesuffix("_optimiser")].append(list(gradients))
        step(self, gradients)

    def hook(optimiser, name, read):
        optimiser.register_step_pre_hook(lambda *_: their_steps[name].append(read()))

    def grad(parameter):
        return parameter.grad.clone()

    monkeypatch.setattr(Adam, "step", recording_step)
    hook(theirs.actor.optimizer, "actor", lambda: actor_tensors(theirs.actor, grad))
    hook(theirs.critic.optimizer, "critic", lambda: critic_tensors(theirs.critic, grad))
    if optimiser := getattr(theirs, "ent_coef_optimizer", None):
        hook(optimiser, "temperature", lambda: [grad(theirs.log_ent_coef)[None]])
    return our_steps, their_steps


def train_both(ours, theirs, batch, monkeypatch):
    now, later = torch.randn(2, *batch.action.shape)
    samples = ReplayBufferSamples(
        observations=batch.observation,
        actions=batch.action,
        next_observations=batch.next_observation,
        dones=(batch.discount == 0).float()[:, None],
        rewards=batch.reward[:, None],
        discounts=batch.discount.where(batch.discount > 0, 0.99)[:, None],
    )
    our_noise, their_noise = cycle([later, now]), cycle([now, later])
    with monkeypatch.context() as patch:
        patch.setattr(theirs.replay_buffer, "sample", lambda *_, **__: samples)
        patch.setattr(
            "torch.distributions.normal._standard_normal", lambda *_, **__: next(their_noise)
        )
        patch.setattr(torch.Tensor, "normal_", lambda _, mean, std: mean + std * later)
        theirs.train(gradient_steps=1)
    with monkeypatch.context() as patch:
        patch.setattr(torch, "randn", lambda *_, **__: next(our_noise)[None])
        ours.update(batch)


@pytest.mark.parametrize("case", CASES)
def test_losses_gradients_and_weights_match(case, make_algorithm, make_batch, monkeypatch):
    name, settings, peer, peer_settings = CASES[case]
    ours = make_algorithm(name, **PLAIN | settings)
    theirs = peer(
        "MlpPolicy",
        SpacesOnly(),
        learning_rate=RATE,
        tau=TAU,
        buffer_size=1,
        policy_kwargs={"net_arch": {"pi": [16, 16], "qf": [24, 24]}},
        seed=0,
        device="cpu",
        **peer_settings,
    )
    theirs.set_logger(Logger(None, []))
    if name == "sac":  # SB3 adds 1e-6 inside log(1 - tanh²), which shows where tanh saturates
        theirs.actor.log_std.bias.data -= 1
    for network, tensors in networks(ours, theirs):
        for parameter, tensor in zip(network.parameters(), tensors, strict=True):
            parameter.detach().copy_(tensor)
    our_steps, their_steps = record_gradients(ours, theirs, monkeypatch)

    for seed in range(6):
        train_both(ours, theirs, make_batch(seed), monkeypatch)
        for loss in ("critic_loss", "actor_loss"):
            expected = theirs.logger.name_to_value[f"train/{loss}"]
            assert ours.losses()[loss] == pytest.approx(expected, rel=1e-4, abs=1e-6)

    assert len(their_steps["actor"]) == (3 if name == "td3" else 6)
    for optimiser, expected in their_steps.items():
        torch.testing.assert_close(our_steps[optimiser], expected, rtol=1e-4, atol=1e-5)
    # Adam magnifies the rounding of a gradient near 0, so weights get a tenth of one step's room.
    for network, tensors in networks(ours, theirs):
        torch.testing.assert_close(list(network.parameters()), tensors, rtol=0, atol=RATE / 10)
    if name == "sac":
        expected = theirs.log_ent_coef.exp().item() if theirs.ent_coef_optimizer else 0.3
        assert ours.losses()["temperature"] == pytest.approx(expected)
