"""TD3 (Fujimoto et al. 2018, arXiv:1802.09477).

With one critic, no target noise and no delay it is DDPG (Lillicrap et al. 2015, arXiv:1509.02971).
"""

import torch
from torch import nn

from footfall.core.recipe import AlgorithmConfig
from footfall.core.spaces import Spaces
from footfall.learner.algorithms.adam import Adam
from footfall.learner.algorithms.algorithm import Target
from footfall.learner.algorithms.batch import Batch
from footfall.learner.algorithms.by_task import ByTask
from footfall.learner.algorithms.off_policy import OffPolicy


class TD3(OffPolicy):
    def __init__(
        self, config: AlgorithmConfig, spaces: Spaces, device: torch.device, seed: int
    ) -> None:
        super().__init__(config, spaces, device, seed)
        self.target_actor = Target(self.actor)

    def _learn(self, batch: Batch, tasks: ByTask, train_actor: bool) -> None:
        config = self.config

        # V(s') = min Q̄(s', π̄(s') + clipped noise);  J(Q) = (Q(s, a) − r − γ V(s'))²
        action = self.target_actor.network(batch.next_observation)
        if config.target_noise:
            limit = config.target_noise_clip
            noise = (config.target_noise * self._noise(action)).clamp_(-limit, limit)
            action = (action + noise).clamp_(-1, 1)
        next_value = self.target_critic.network(batch.next_observation, action).amin(1)
        self._step_critics(batch, tasks, next_value, weight=1.0)

        if self.actor_is_due:
            if train_actor:
                # J(π) = −Q₁(s, π(s))
                q = self.critic(batch.observation, self.actor(batch.observation))[:, 0]
                self._step_actor(-q.mean(), self.actor_optimiser)
            self.target_critic.follow(config.tau)
            self.target_actor.follow(config.tau)

    def _align_actors(self) -> None:
        super()._align_actors()
        self.target_actor.follow(1.0)

    def _parts(self) -> dict[str, nn.Module | Adam]:
        return super()._parts() | {"target_actor": self.target_actor.network}
