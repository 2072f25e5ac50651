"""What the off-policy actor-critic algorithms share: networks, optimisers and saved state."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator, Mapping
from contextlib import contextmanager
from copy import deepcopy

import torch
from torch import Tensor, nn
from torch.nn.functional import mse_loss

from footfall.core.network import Actor, Critic
from footfall.core.policy import Policy
from footfall.core.recipe import AlgorithmConfig, known
from footfall.core.spaces import Spaces
from footfall.learner.algorithms.adam import Adam, HeadAdam
from footfall.learner.algorithms.batch import Batch
from footfall.learner.algorithms.reward_scale import RewardScale
from footfall.learner.algorithms.warm_start import copy_policy

SMALL_LAYER = 128 * 128  # weights; up to here, oneDNN's cost for each call outweighs its speed


class Target[Network: (Actor, Critic)]:
    """A copy of a network that trails it."""

    def __init__(self, leader: Network) -> None:
        self.network: Network = deepcopy(leader).requires_grad_(False)
        self._own: list[Tensor] = list(self.network.parameters())
        self._leaders = [parameter.detach() for parameter in leader.parameters()]

    def follow(self, tau: float) -> None:
        torch._foreach_lerp_(self._own, self._leaders, tau)


class Algorithm(ABC):
    """An actor, its critics and their targets. A subclass says how one batch moves them."""

    def __init__(
        self, config: AlgorithmConfig, spaces: Spaces, device: torch.device, seed: int
    ) -> None:
        self.config, self.device = config, device
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            self.policy = Policy(spaces, config).move_to(device)
            self.critic = self.policy.critic or Critic(spaces, config).to(device)
            noise_seed = int(torch.randint(2**62, ()))
        self.actor = self.policy.actor
        self.target_critic = Target(self.critic)
        self.average_actor = Target(self.actor)
        self.actor_optimiser = HeadAdam(
            self.actor, config.actor_rate, config.heads, config.actor_rate_spread
        )
        self.critic_optimiser = HeadAdam(
            self.critic, config.critic_rate, config.heads, config.critic_rate_spread, config.soap
        )
        # Its own moments: a teacher's gradients and a critic's differ greatly in size.
        self._imitation_optimiser = Adam(self.actor.parameters(), config.imitation_rate)
        self.scale_reward = RewardScale(config).to(device)
        self.generator = torch.Generator(device).manual_seed(noise_seed)
        self._updates = 0
        largest = max(weight.numel() for weight in self.critic.parameters())
        self._fast = config.fast_matmul and (device.type == "cuda" or largest > SMALL_LAYER)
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
        return self._actor_is_due

    def learn(self, batch: Batch, train_actor: bool) -> None:
        """The device's part of an update, which `capture.py` records."""
        with _matmul(self._fast, self.device):
            self._learn(batch, train_actor)

    def imitate(self, batch: Batch, actions: Tensor) -> None:
        """One supervised step of every head towards a teacher's actions, [batch, action]."""
        with _matmul(self._fast, self.device):
            self._step_actor(self._imitation_loss(batch, actions), self._imitation_optimiser)
        self._align_actors()

    def start_from(self, policy: Policy) -> None:
        """Take over a model's behaviour. Its observation statistics stay fixed from here on."""
        copy_policy(policy, self.policy)
        self.target_critic.follow(1.0)
        self._align_actors()

    def averaged_policy(self) -> Policy:
        """The policy to score and keep: its actor is free of the noise of the latest steps."""
        return deepcopy(self.policy, {id(self.actor): self.average_actor.network})

    def losses(self) -> dict[str, float]:
        """The latest losses, and the batch's mean Q in the env's units. Waits for the device."""
        return {
            "critic_loss": float(self._critic_loss),
            "actor_loss": float(self._actor_loss),
            "q": float(self._q / self.scale_reward.factor),
        }

    def state_dict(self) -> dict[str, Tensor]:
        """A copy, on the CPU, of all that the next update depends on."""
        state = {name: tensor.to("cpu", copy=True) for name, tensor in self._tensors().items()}
        state["updates"] = torch.tensor(self._updates)
        state[f"noise.{self.device.type}"] = self.generator.get_state()
        return state

    def load_state_dict(self, state: Mapping[str, Tensor]) -> None:
        for name, tensor in self._tensors().items():
            tensor.copy_(state[name].view(tensor.shape))
        self._updates = int(state["updates"])
        if (noise := state.get(f"noise.{self.device.type}")) is not None:
            self.generator.set_state(noise.to("cpu", copy=True))
        else:  # each type of device has its own kind of generator
            self.generator.manual_seed(self.generator.initial_seed() + self._updates)

    @abstractmethod
    def _learn(self, batch: Batch, train_actor: bool) -> None: ...

    @property
    def _actor_is_due(self) -> bool:
        return self._updates % known(self.config.actor_delay) == 0

    def _noise(self, like: Tensor) -> Tensor:
        return torch.randn(like.shape, generator=self.generator, device=self.device)

    def _step_critics(self, batch: Batch, next_value: Tensor, weight: float) -> None:
        """Regress each head's critics on reward + discount × its `next_value`, [heads, batch]."""
        target = torch.addcmul(self.scale_reward(batch.reward), batch.discount, next_value)
        q = self.critic(batch.observation, batch.action.unsqueeze(0))
        loss = mse_loss(q, target.unsqueeze(1).expand_as(q)) * (weight * self.critic.twins)
        self.critic_optimiser.minimise(loss)
        self._critic_loss.copy_(loss.detach())
        self._q.copy_(q.detach().mean())

    def _step_actor(self, loss: Tensor, optimiser: Adam) -> None:
        optimiser.minimise(loss)
        self.average_actor.follow(1 / self.config.average_over)
        self._actor_loss.copy_(loss.detach())

    def _imitation_loss(self, batch: Batch, actions: Tensor) -> Tensor:
        proposals: Tensor = self.actor(batch.observation)
        return (proposals - actions).square().mean()

    def _align_actors(self) -> None:
        """Called when the actor has moved other than by `update`."""
        self.average_actor.follow(1.0)

    def _parts(self) -> dict[str, nn.Module | Adam]:
        return {
            "policy": self.policy,
            **({"critic": self.critic} if self.policy.critic is None else {}),
            "target_critic": self.target_critic.network,
            "average_actor": self.average_actor.network,
            "reward_scale": self.scale_reward,
            "actor_optimiser": self.actor_optimiser,
            "critic_optimiser": self.critic_optimiser,
            "imitation_optimiser": self._imitation_optimiser,
        }

    def _tensors(self) -> dict[str, Tensor]:
        return {
            f"{prefix}.{name}": tensor
            for prefix, part in self._parts().items()
            for name, tensor in part.state_dict().items()
        }


@contextmanager
def _matmul(fast: bool, device: torch.device) -> Iterator[None]:
    """Allowing bfloat16 moves float32 products from MKL to oneDNN, twice as fast on AMD CPUs."""
    backend, precision = torch.backends.mkldnn.matmul, "bf16"  # type: ignore[attr-defined]
    if device.type == "cuda":
        backend, precision = torch.backends.cuda.matmul, "tf32"
    before = backend.fp32_precision
    backend.fp32_precision = precision if fast else before
    try:
        yield
    finally:
        backend.fp32_precision = before
