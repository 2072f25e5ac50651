"""PPO with a task embedding (Hausman et al. 2018, "Learning an embedding space for transferable
robot skills"). It maximises

    E[Σ γ^t (r + α₃ softplus H[π(·|s, z)] + α₂ log q(z | window))] + α₁ H[p(·|task)]

An episode's z is mean(task) + σ(task) × ε. Its ε does not depend on the weights, so it counts as a
part of the state: each observation here ends with it. PPO's ratio is then one of the encoder and
the policy together, and its gradient reaches the encoder through z.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from footfall.core.distributions import normal_entropy, normal_log_prob
from footfall.core.network import Value
from footfall.core.recipe import AlgorithmConfig, known
from footfall.core.spaces import Spaces
from footfall.learner.algorithms.adam import Adam
from footfall.learner.algorithms.ppo import PPO, Minibatch


@dataclass(frozen=True)
class WindowedMinibatch(Minibatch):
    window: Tensor  # [batch, window, observation], normalised


class TaskEmbeddingPPO(PPO):
    def __init__(
        self, config: AlgorithmConfig, spaces: Spaces, device: torch.device, seed: int
    ) -> None:
        super().__init__(config, spaces, device, seed)
        self.encoder, self.inference = known(self.actor.task_encoder), known(self.policy.inference)
        self.inference_optimiser = Adam(self.inference.parameters(), config.inference_rate)
        self._task_columns = spaces.task_columns
        self._inference_loss = self._encoder_entropy = torch.zeros((), device=device)

    @torch.no_grad()
    def bonus(self, observation: Tensor, action: Tensor, window: Tensor) -> Tensor:
        """What each step's reward gains, in the critic's units, [batch]."""
        config = self.config
        entropy = softplus(self.actor.assess(self._features(observation)[0], action)[1])
        cross_entropy = self._cross_entropy(observation, window)
        gain = config.policy_entropy_reward * entropy - config.inference_weight * cross_entropy
        return self.scale_reward.unit * gain

    def loss(self, batch: Minibatch) -> Tensor:
        """PPO's, less α₁ × the encoder's entropy."""
        _, log_std = self.encoder.gaussian(batch.observation[:, self._task_columns])
        entropy = normal_entropy(log_std).mean()
        self._encoder_entropy = entropy.detach()
        return super().loss(batch) - self.config.encoder_entropy_weight * entropy

    def update(self, batch: Minibatch, train_actor: bool = True) -> None:
        assert isinstance(batch, WindowedMinibatch)
        loss = self._cross_entropy(batch.observation, batch.window).mean()
        self.inference_optimiser.minimise(loss)
        self._inference_loss = loss.detach()
        super().update(batch, train_actor)

    def losses(self) -> dict[str, float]:
        return super().losses() | {
            "inference_loss": float(self._inference_loss),
            "encoder_entropy": float(self._encoder_entropy),
        }

    def _cross_entropy(self, observation: Tensor, window: Tensor) -> Tensor:
        """−log q(z | window), [batch]. No gradient reaches the encoder."""
        with torch.no_grad():
            latent = self.encoder.latent(*self._split(observation))
        return -normal_log_prob(latent, *self.inference(window))

    def _features(self, observation: Tensor) -> tuple[Tensor, Tensor]:
        """The critic is told the task as well, and its error does not move the encoder."""
        embedded = self.encoder(*self._split(observation))
        return embedded, torch.cat([embedded.detach(), observation[:, self._task_columns]], 1)

    def _split(self, observation: Tensor) -> tuple[Tensor, Tensor]:
        size = self._task_columns.stop
        return observation[:, :size], observation[:, size:]

    def _new_critic(self) -> Value:
        size = self.policy.spaces.observation_size + self.config.embedding.latents
        return Value(size, self.config)

    def _parts(self) -> dict[str, nn.Module | Adam]:
        return super()._parts() | {"inference_optimiser": self.inference_optimiser}
