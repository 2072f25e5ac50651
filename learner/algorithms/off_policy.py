"""What the off-policy actor-critic algorithms share: Q critics, targets and optimisers."""

from abc import abstractmethod
from collections.abc import Hashable

import torch
from torch import Tensor, nn
from torch.nn.functional import mse_loss

from footfall.core.network import Critic
from footfall.core.policy import Policy
from footfall.core.recipe import AlgorithmConfig, known
from footfall.core.spaces import Spaces
from footfall.learner.algorithms.adam import Adam, HeadAdam
from footfall.learner.algorithms.algorithm import Algorithm, Target, matmul_precision
from footfall.learner.algorithms.batch import Batch
from footfall.learner.algorithms.by_task import ByTask


class OffPolicy(Algorithm):
    """An actor, its critics and their targets. A subclass says how one batch moves them."""

    critic: Critic

    def __init__(
        self, config: AlgorithmConfig, spaces: Spaces, device: torch.device, seed: int
    ) -> None:
        super().__init__(config, spaces, device, seed)
        self.target_critic = Target(self.critic)
        self.actor_optimiser = HeadAdam(
            self.actor, config.actor_rate, config.heads, config.actor_rate_spread
        )
        self.critic_optimiser = HeadAdam(
            self.critic, config.critic_rate, config.heads, config.critic_rate_spread, config.soap
        )
        # Its own moments: a teacher's gradients and a critic's differ greatly in size.
        self._imitation_optimiser = Adam(self.actor.parameters(), config.imitation_rate)
        # Written in place, like all that outlasts an update: a CUDA graph rebinds no name.
        self._critic_loss, self._actor_loss, self._q = torch.zeros(3, device=device)

    def update(self, batch: Batch, train_actor: bool = True) -> None:
        """One step of the critics and, when it is due and wanted, one of the actor."""
        self.take_turn()
        self.learn(batch, train_actor)

    def take_turn(self) -> Hashable:
        """The host's part of an update. Turns that return the same run the same operators."""
        self._updates += 1
        self.critic_optimiser.adapt(self._updates)
        return self.actor_is_due

    def learn(self, batch: Batch, train_actor: bool) -> None:
        """The device's part of an update, which `capture.py` records."""
        with matmul_precision(self._fast, self.device):
            self._learn(batch, ByTask(batch.observation, self.policy.spaces), train_actor)

    def imitate(self, observation: Tensor, actions: Tensor, alone: bool = True) -> None:
        """One supervised step of every head towards a teacher's actions, [batch, action].

        While the actor learns from this `alone`, its averages and targets do not trail it.
        """
        with matmul_precision(self._fast, self.device):
            loss = self._imitation_loss(observation, actions, alone)
            self._step_actor(loss, self._imitation_optimiser)
        if alone:
            self._align_actors()

    def start_from(self, policy: Policy) -> None:
        super().start_from(policy)
        self.target_critic.follow(1.0)

    def losses(self) -> dict[str, float]:
        """The latest losses, and the batch's mean Q in the env's units. Waits for the device."""
        return {
            "critic_loss": float(self._critic_loss),
            "actor_loss": float(self._actor_loss),
            "q": float(self._q),
        }

    def _new_critic(self) -> Critic:
        return self.policy.critic or Critic(self.policy.spaces, self.config)

    @abstractmethod
    def _learn(self, batch: Batch, tasks: ByTask, train_actor: bool) -> None: ...

    @property
    def actor_is_due(self) -> bool:
        return self._updates % known(self.config.actor_delay) == 0

    def _noise(self, like: Tensor) -> Tensor:
        return torch.randn(like.shape, generator=self.generator, device=self.device)

    def _step_critics(self, batch: Batch, tasks: ByTask, next_value: Tensor, weight: float) -> None:
        """Regress each head's critics on reward + discount × its `next_value`, [heads, batch]."""
        target = torch.addcmul(self.scale_reward(batch.reward, tasks), batch.discount, next_value)
        q = self.critic(batch.observation, batch.action.unsqueeze(0))
        loss = mse_loss(q, target.unsqueeze(1).expand_as(q)) * (weight * self.critic.twins)
        self.critic_optimiser.minimise(loss)
        self._critic_loss.copy_(loss.detach())
        self._q.copy_((q.detach() / tasks.for_rows(self.scale_reward.factor)).mean())

    def _step_actor(self, loss: Tensor, optimiser: Adam) -> None:
        optimiser.minimise(loss)
        self.average_actor.follow(1 / self.config.average_over)
        self._actor_loss.copy_(loss.detach())

    def _imitation_loss(self, observation: Tensor, actions: Tensor, alone: bool) -> Tensor:
        proposals: Tensor = self.actor(observation)
        return (proposals - actions).square().mean()

    def _parts(self) -> dict[str, nn.Module | Adam]:
        return super()._parts() | {
            "target_critic": self.target_critic.network,
            "actor_optimiser": self.actor_optimiser,
            "critic_optimiser": self.critic_optimiser,
            "imitation_optimiser": self._imitation_optimiser,
        }
