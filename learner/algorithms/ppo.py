"""Proximal policy optimisation (Schulman et al. 2017, arXiv:1707.06347)."""

from dataclasses import dataclass
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import mse_loss

from footfall.core.distributions import Distribution
from footfall.core.network import Value
from footfall.core.recipe import AlgorithmConfig, known
from footfall.core.spaces import Spaces
from footfall.learner.algorithms.adam import Adam
from footfall.learner.algorithms.algorithm import Algorithm, matmul_precision
from footfall.learner.algorithms.by_task import ByTask

MOST_LOG_RATIO = 20.0  # a step from a much older policy must not overflow the loss
_REPORTED = ("actor_loss", "critic_loss", "entropy", "kl", "clipped", "value")


@dataclass(frozen=True)
class Minibatch:
    observation: Tensor  # [batch, observation], normalised
    action: Tensor  # [batch, action], as it was drawn
    log_prob: Tensor  # [batch], log π_old(a|s)
    advantage: Tensor  # [batch], Â, standardised over the round
    value_target: Tensor  # [batch], in the critic's units


class PPO(Algorithm):
    actor: Distribution
    critic: Value

    def __init__(
        self, config: AlgorithmConfig, spaces: Spaces, device: torch.device, seed: int
    ) -> None:
        super().__init__(config, spaces, device, seed)
        self.actor_optimiser = Adam(self.actor.parameters(), config.actor_rate)
        self.critic_optimiser = Adam(self.critic.parameters(), config.critic_rate)
        self._latest = torch.zeros(len(_REPORTED), device=device)

    def loss(self, batch: Minibatch) -> Tensor:
        """−L^{CLIP+VF+S}, the paper's equation 9."""
        config = self.config
        features, critic_features = self._features(batch.observation)
        log_prob, entropies = self.actor.assess(features, batch.action)
        value = self.critic(critic_features)

        # r = π(a|s) / π_old(a|s);  L^CLIP = min(r Â, clip(r, 1 − ε, 1 + ε) Â)
        log_ratio = (log_prob - batch.log_prob).clamp(max=MOST_LOG_RATIO)
        ratio = log_ratio.exp()
        clipped = ratio.clamp(1 - config.clip, 1 + config.clip)
        surrogate = torch.minimum(ratio * batch.advantage, clipped * batch.advantage).mean()

        # L^VF = (V(s) − V^targ)²;  S = the entropy of π(·|s)
        error, entropy = mse_loss(value, batch.value_target), entropies.mean()

        with torch.no_grad():
            kl, share = (ratio - 1 - log_ratio).mean(), (clipped != ratio).float().mean()
            tasks = ByTask(batch.observation, self.policy.spaces)
            worth = (value / tasks.for_rows(self.scale_reward.factor)).mean()
            self._latest = torch.stack([-surrogate, error, entropy, kl, share, worth])
        return config.value_weight * error - surrogate - known(config.entropy_weight) * entropy

    def update(self, batch: Minibatch, train_actor: bool = True) -> None:
        """One step down the loss, whose gradient is cut to `max_gradient_norm`."""
        self._updates += 1
        critic, actor = self.critic_optimiser, self.actor_optimiser
        parameters = critic.parameters + (actor.parameters if train_actor else [])
        with matmul_precision(self._fast, self.device):
            gradients = torch.autograd.grad(self.loss(batch), parameters)
        excess = nn.utils.get_total_norm(gradients) / self.config.max_gradient_norm
        gradients = torch._foreach_div(gradients, excess.clamp(min=1))
        critic.step(gradients[: len(critic.parameters)])
        if train_actor:
            actor.step(gradients[len(critic.parameters) :])
            self.average_actor.follow(1 / self.config.average_over)

    @torch.no_grad()
    def value(self, observation: Tensor) -> Tensor:
        """V(s) of normalised observations, in the critic's units, [batch]."""
        return self.critic.forward(self._features(observation)[1])

    def tensor(self, array: NDArray[Any]) -> Tensor:
        return torch.from_numpy(array).to(self.device)

    def losses(self) -> dict[str, float]:
        """`kl` and `clipped` say how far the policy has moved. `value` is in the env's units."""
        return dict(zip(_REPORTED, self._latest.tolist(), strict=True))

    def _features(self, observation: Tensor) -> tuple[Tensor, Tensor]:
        """What the actor reads, and what the critic does."""
        features = self.actor.encoder.encode(observation)
        return features, features

    def _new_critic(self) -> Value:
        return Value(self.policy.actor.encoder.outputs, self.config)

    def _parts(self) -> dict[str, nn.Module | Adam]:
        return super()._parts() | {
            "actor_optimiser": self.actor_optimiser,
            "critic_optimiser": self.critic_optimiser,
        }
