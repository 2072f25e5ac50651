"""Soft actor-critic with a learned temperature (Haarnoja et al. 2018, arXiv:1812.05905).

With a temperature for each task it is multi-task SAC (Yu et al. 2019, arXiv:1910.10897).
"""

from collections.abc import Hashable
from math import log, pi

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from footfall.core.recipe import AlgorithmConfig
from footfall.core.spaces import Spaces
from footfall.learner.algorithms.adam import Adam
from footfall.learner.algorithms.batch import Batch
from footfall.learner.algorithms.by_task import ByTask
from footfall.learner.algorithms.off_policy import OffPolicy
from footfall.learner.algorithms.warm_start import WARM_LOG_STD


class SAC(OffPolicy):
    def __init__(
        self, config: AlgorithmConfig, spaces: Spaces, device: torch.device, seed: int
    ) -> None:
        super().__init__(config, spaces, device, seed)
        shape = config.heads, len(spaces.tasks) or 1
        self.log_temperature = torch.full(shape, log(config.temperature), device=device)
        self.temperature_optimiser = Adam([self.log_temperature], config.temperature_rate)
        self.target_entropy = config.target_entropy * spaces.action_size

    def take_turn(self) -> Hashable:
        return super().take_turn(), self._target_is_due

    @property
    def _target_is_due(self) -> bool:
        return self._updates % self.config.target_every == 0

    def _learn(self, batch: Batch, tasks: ByTask, train_actor: bool) -> None:
        temperature = tasks.for_rows(self.log_temperature.exp())

        # V(s') = min Q̄(s', a') − α log π(a'|s'), with a' ~ π;  J(Q) = ½ (Q(s, a) − r − γ V(s'))²
        with torch.no_grad():
            action, log_prob = self._sample(batch.next_observation)
            q = self.target_critic.network(batch.next_observation, action).amin(1)
            next_value = q - temperature * log_prob
        self._step_critics(batch, tasks, next_value, weight=0.5)
        if self._target_is_due:
            self.target_critic.follow(self.config.tau)

        if train_actor and self.actor_is_due:
            # J(π) = α log π(a|s) − min Q(s, a), with a ~ π
            action, log_prob = self._sample(batch.observation)
            q = self.critic(batch.observation, action).min(1).values
            self._step_actor((temperature * log_prob - q).mean(), self.actor_optimiser)

            # J(α) = −log α (log π(a|s) + target entropy), whose gradient is the excess entropy
            self.temperature_optimiser.step([tasks.mean(-self.target_entropy - log_prob.detach())])

    def _sample(self, observation: Tensor) -> tuple[Tensor, Tensor]:
        """a = tanh(u), u ~ N(μ, σ), [heads, batch, action]; and log π(a|s), [heads, batch]."""
        mean, log_std = self.actor.gaussian(observation)
        noise = self._noise(mean)
        u = torch.addcmul(mean, log_std.exp(), noise)
        # log π = Σ log N(u) − log(1 − tanh² u), and log(1 − tanh² u) = log 4 + 2u − 2 softplus(2u),
        # which stays finite where tanh rounds to 1.
        constant = -0.5 * noise.square() - log(4 * (2 * pi) ** 0.5)
        log_prob = constant - log_std + 2 * (softplus(2 * u) - u)
        return u.tanh(), log_prob.sum(-1)

    def _imitation_loss(self, observation: Tensor, actions: Tensor, alone: bool) -> Tensor:
        if not alone:  # the spread is then the temperature's, which would rise for ever against it
            return super()._imitation_loss(observation, actions, alone)
        # The spread is taught too, or the student would explore as widely as a new policy.
        mean, log_std = self.actor.gaussian(observation)
        return ((mean.tanh() - actions).square() + 0.01 * (log_std - WARM_LOG_STD).square()).mean()

    def losses(self) -> dict[str, float]:
        return super().losses() | {"temperature": float(self.log_temperature.exp().mean())}

    def _parts(self) -> dict[str, nn.Module | Adam]:
        return super()._parts() | {"temperature_optimiser": self.temperature_optimiser}

    def _tensors(self) -> dict[str, Tensor]:
        return super()._tensors() | {"log_temperature": self.log_temperature}
