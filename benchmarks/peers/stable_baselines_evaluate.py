"""Stable-Baselines3's `evaluate_policy` on a footfall model's own weights.

    python stable_baselines_evaluate.py MODEL EPISODES one|dummy|subproc ENVS

The policy is SB3's SAC policy, with footfall's observation statistics and RMS norm put into its
actor. It computes in float32, as SB3 does. Nothing of footfall is imported.
"""

import json
import statistics
import sys
import time

import gymnasium as gym
import torch
from safetensors.torch import load_file
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.torch_layers import FlattenExtractor
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv
from stable_baselines3.sac.policies import SACPolicy
from torch import nn

ENV = "Hopper-v5"
CLIP = 5.0  # footfall's default `observation_clip`


class Standardise(FlattenExtractor):
    def __init__(self, space: gym.Space, shift: torch.Tensor, scale: torch.Tensor) -> None:
        super().__init__(space)
        self.shift, self.scale = shift, scale

    def forward(self, observations: torch.Tensor) -> torch.Tensor:
        return (observations - self.shift).mul_(self.scale).clamp_(-CLIP, CLIP)


class NormRelu(nn.Module):
    """As footfall computes it, which is quicker on a CPU than `nn.RMSNorm`."""

    def forward(self, rows: torch.Tensor) -> torch.Tensor:
        lengths = rows.new_full((len(rows), 1), rows.shape[1] ** 0.5)
        return torch._weight_norm(rows, lengths).relu_()


def policy_of(model: str, observations: gym.Space, actions: gym.Space) -> SACPolicy:
    weights = {name.removeprefix("model."): value for name, value in load_file(model).items()}
    hidden = [f"actor.hidden.{i}" for i in range(9) if f"actor.hidden.{i}.weight" in weights]
    policy = SACPolicy(
        observations,
        actions,
        lambda _: 0.0,
        net_arch=[weights[f"{name}.bias"].numel() for name in hidden],
        activation_fn=NormRelu,
        features_extractor_class=Standardise,
        features_extractor_kwargs={k: weights[f"statistics.{k}"] for k in ("shift", "scale")},
        optimizer_class=lambda *_, **__: None,  # making one imports a second's worth of torch
    )
    layers = [*policy.actor.latent_pi[::2], policy.actor.mu]
    for layer, name in zip(layers, [*hidden, "actor.out"], strict=True):
        size = layer.out_features  # the last layer's second half is log σ
        layer.weight.data = weights[f"{name}.weight"][0, :, :size].T.contiguous()
        layer.bias.data = weights[f"{name}.bias"][0, 0, :size].clone()
    return policy


def main() -> None:
    model, episodes, kind, count = sys.argv[1:]
    torch.set_num_threads(1)  # more only slow so small a network down
    makers = [lambda: gym.make(ENV, disable_env_checker=True)] * int(count)
    # Forked workers import nothing, so they start seconds sooner than by SB3's default.
    envs = SubprocVecEnv(makers, "fork") if kind == "subproc" else DummyVecEnv(makers)
    envs.seed(0)
    policy = policy_of(model, envs.observation_space, envs.action_space)
    started = time.perf_counter()
    returns, lengths = evaluate_policy(
        policy, envs, int(episodes), return_episode_rewards=True, warn=False
    )
    seconds = time.perf_counter() - started
    envs.close()
    means = {"env_reward": statistics.fmean(returns), "length": statistics.fmean(lengths)}
    print(json.dumps({**means, "call_seconds": seconds}))


if __name__ == "__main__":
    main()
