"""Stable-Baselines3's rollout buffer and `train()` are the reference, on the same steps."""

from types import SimpleNamespace

import gymnasium
import numpy as np
import pytest
import stable_baselines3 as sb3
import torch
from gymnasium.spaces import Box, Discrete, MultiDiscrete
from stable_baselines3.common.logger import Logger

from footfall.core.config import Config
from footfall.core.recipe import AlgorithmConfig, CriticConfig, NetworkConfig
from footfall.core.records import Chunk, Label, Transitions
from footfall.learner.algorithms import build
from footfall.learner.rounds import Rounds
from footfall.sims.task import spaces_of

from .test_against_sb3 import linears

STEPS, ENVS, GAMMA, RATE = 16, 3, 0.9, 0.01


def pair(action_space):
    env = gymnasium.Env()
    env.observation_space, env.action_space = Box(-10, 10, (5,)), action_space
    envs = sb3.common.vec_env.DummyVecEnv([lambda: gymnasium.Wrapper(gymnasium.Wrapper(env))])
    envs.num_envs = ENVS
    shared = {"batch_size": STEPS * ENVS, "gae_lambda": 0.8}
    peer = sb3.PPO(
        "MlpPolicy",
        envs,
        RATE,
        STEPS,
        n_epochs=4,
        gamma=GAMMA,
        ent_coef=0.05,
        device="cpu",
        policy_kwargs={
            "net_arch": [16],
            "ortho_init": False,
            "log_std_init": -0.5,
            "optimizer_kwargs": {"eps": 1e-8},
        },
        **shared,
    )
    peer.set_logger(Logger(None, []))
    recipe = AlgorithmConfig(
        name="ppo",
        actor=NetworkConfig((16,), activation="tanh", rms_norm=False),
        critic=CriticConfig((16,), activation="tanh", rms_norm=False),
        round_steps=STEPS * ENVS,
        epochs=4,
        discount=GAMMA,
        entropy_weight=0.05,
        actor_rate=RATE,
        critic_rate=RATE,
        reward_scale=1.0,
        normalise_observations=False,
        **shared,
    )
    ppo = build(recipe, spaces_of(env), torch.device("cpu"), 0)
    if isinstance(action_space, Box):  # our one departure: the Gaussian's mean is bounded
        peer.policy.action_net = torch.nn.Sequential(peer.policy.action_net, torch.nn.Tanh())
    with torch.no_grad():
        for ours, theirs in matched(ppo, peer.policy):
            theirs.copy_(ours)
    return ppo, peer


def matched(ppo, policy):
    hidden = policy.mlp_extractor
    for network, theirs in (
        (ppo.actor, linears(hidden.policy_net) + linears(policy.action_net)),
        (ppo.critic, [*linears(hidden.value_net), policy.value_net]),
    ):
        for our, their in zip([*network.hidden, network.out], theirs, strict=True):
            yield from ((our.weight[0].T, their.weight), (our.bias[0, 0], their.bias))
    if hasattr(policy, "log_std"):
        yield ppo.actor.log_std, policy.log_std


@torch.no_grad()
def roll_out(peer):
    """Random steps with terminations and time limits, entered as SB3's `collect_rollouts` does."""
    rng, policy, buffer = np.random.default_rng(0), peer.policy, peer.rollout_buffer
    torch.manual_seed(0)

    def normal(*shape):
        return rng.standard_normal((ENVS, *shape), np.float32)

    observation, episode, done, chunks = normal(5), np.arange(ENVS), np.ones(ENVS, bool), []
    for t in range(STEPS):
        action, value, log_prob = policy(torch.tensor(observation))
        reward, after = normal(), normal(5)
        terminated, truncated = rng.random((2, ENVS)) < 0.15
        beyond = GAMMA * policy.predict_values(torch.tensor(after)).numpy()[:, 0]
        entered = reward + beyond * (truncated & ~terminated)
        buffer.add(observation, action.numpy(), entered, done, value, log_prob)
        actions = action.numpy().reshape(ENVS, -1).astype(np.float32)
        steps = Transitions(episode, observation, actions, reward, after, terminated)
        chunks.append(Chunk(Label("run", "life", t, 0, 0, 0), steps, log_prob.numpy()))
        done = terminated | truncated
        observation, episode = np.where(done[:, None], normal(5), after), episode + ENVS * done
    buffer.compute_returns_and_advantage(policy.predict_values(torch.tensor(observation)), done)
    return chunks


@pytest.mark.parametrize("actions", [Box(-1, 1, (3,)), Discrete(4), MultiDiscrete([3, 3])], ids=str)
def test_a_round_has_the_same_losses_and_leaves_the_same_weights(actions):
    ppo, peer = pair(actions)
    rounds = Rounds(ppo, Config(algorithm=ppo.config))
    for chunk in roll_out(peer):
        rounds.add(chunk, earns=True)
    losses = [ppo.losses() for _ in rounds.updates(0, 100)]
    peer.train()

    mean = SimpleNamespace(**{key: np.mean([each[key] for each in losses]) for key in losses[0]})
    ours = {
        "policy_gradient_loss": mean.actor_loss,
        "value_loss": mean.critic_loss,
        "entropy_loss": -mean.entropy,
        "clip_fraction": mean.clipped,
        "approx_kl": losses[-1]["kl"],
    }
    theirs = {key: peer.logger.name_to_value[f"train/{key}"] for key in ours}
    assert ours == pytest.approx(theirs, rel=1e-3)
    assert mean.clipped > 0
    for our, their in matched(ppo, peer.policy):
        torch.testing.assert_close(our, their, rtol=0, atol=1e-5)
