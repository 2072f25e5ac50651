"""What all algorithms share: the policy, its critic, and saved state."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from copy import deepcopy

import torch
from torch import Tensor, nn

from footfall.core.network import Actor, Critic
from footfall.core.policy import Policy
from footfall.core.recipe import AlgorithmConfig
from footfall.core.spaces import Spaces
from footfall.learner.algorithms.adam import Adam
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
    """A policy that is being trained, and the state that its next update depends on."""

    def __init__(
        self, config: AlgorithmConfig, spaces: Spaces, device: torch.device, seed: int
    ) -> None:
        self.config, self.device = config, device
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            self.policy = Policy(spaces, config).move_to(device)
            self.critic = self._new_critic().to(device)
            noise_seed = int(torch.randint(2**62, ()))
        self.actor = self.policy.actor
        self.average_actor = Target(self.actor)
        self.scale_reward = RewardScale(config, spaces).to(device)
        self.generator = torch.Generator(device).manual_seed(noise_seed)
        self._updates = 0
        largest = max(weight.numel() for weight in self.critic.parameters())
        self._fast = config.fast_matmul and (device.type == "cuda" or largest > SMALL_LAYER)

    def start_from(self, policy: Policy) -> None:
        """Take over a model's behaviour. Its observation statistics stay fixed from here on."""
        copy_policy(policy, self.policy)
        self._align_actors()

    def averaged_policy(self) -> Policy:
        """The policy to score and keep: its actor is free of the noise of the latest steps."""
        return deepcopy(self.policy, {id(self.actor): self.average_actor.network})

    @abstractmethod
    def losses(self) -> dict[str, float]:
        """The latest update's losses and estimates. Waits for the device."""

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
    def _new_critic(self) -> nn.Module: ...

    def _align_actors(self) -> None:
        """Called when the actor has moved other than by `update`."""
        self.average_actor.follow(1.0)

    def _parts(self) -> dict[str, nn.Module | Adam]:
        return {
            "policy": self.policy,
            **({"critic": self.critic} if self.policy.critic is None else {}),
            "average_actor": self.average_actor.network,
            "reward_scale": self.scale_reward,
        }

    def _tensors(self) -> dict[str, Tensor]:
        return {
            f"{prefix}.{name}": tensor
            for prefix, part in self._parts().items()
            for name, tensor in part.state_dict().items()
        }


@contextmanager
def matmul_precision(fast: bool, device: torch.device) -> Iterator[None]:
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
