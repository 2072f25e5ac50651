"""The actor and the critics. Heads and twin critics are a leading tensor dimension, `members`."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from footfall.core.encoder import Encoder
from footfall.core.recipe import Activation, AlgorithmConfig, NetworkConfig, known
from footfall.core.spaces import Floats, Spaces

ACTIVATIONS: dict[Activation, Callable[[Tensor], Tensor]] = {
    "relu": torch.relu_,
    "silu": functional.silu,
    "selu": torch.selu_,
    "tanh": torch.tanh_,
}
LOG_STD_RANGE = (-20.0, 2.0)
FIRST_LOG_STD = -1.0  # wilder actions can cost more than staying alive earns, which teaches falling


class Linear(nn.Module):
    """Independent affine maps: [members or 1, batch, inputs] → [members, batch, outputs]."""

    def __init__(self, members: int, inputs: int, outputs: int, gain: float = 1.0) -> None:
        super().__init__()
        bound = gain * inputs**-0.5
        self.members = members
        self.weight = nn.Parameter(torch.empty(members, inputs, outputs))
        self.bias = nn.Parameter(torch.empty(members, 1, outputs))
        if not self.weight.is_meta:  # where only shapes are wanted, a draw would import SymPy
            self.weight.detach().uniform_(-bound, bound)
            self.bias.detach().uniform_(-bound, bound)

    def forward(self, x: Tensor) -> Tensor:
        if x.shape[0] != self.members:
            x = x.expand(self.members, -1, -1)
        return torch.bmm(x, self.weight).add_(self.bias)  # quicker than baddbmm on a CPU


class Output(Linear):
    """A network's last layer. With `task_heads`, each task has one of its own."""

    def __init__(
        self,
        members: int,
        inputs: int,
        outputs: int,
        spaces: Spaces,
        config: AlgorithmConfig,
        gain: float = 1.0,
    ) -> None:
        tasks = len(spaces.tasks) if config.task_heads else 1
        super().__init__(members, inputs, outputs * tasks, gain)
        self.tasks, self._task_columns = tasks, spaces.task_columns

    def for_task(self, x: Tensor, observation: Tensor) -> Tensor:
        """Like `forward`, with each row through the layer of its observation's task."""
        outputs = self.forward(x)
        if self.tasks == 1:
            return outputs
        one_hot = observation[:, None, self._task_columns]
        # A held-out task has no place in the one-hot, and gets the mean of the layers.
        shares = one_hot + (1 - one_hot.sum(-1, keepdim=True)) / self.tasks
        return (torch.unflatten(outputs, -1, (-1, self.tasks)) * shares).sum(-1)


def rms_norm(rows: Tensor) -> Tensor:
    """Each row ÷ its root mean square. On a CPU this is 3 times as fast as `torch.rms_norm`."""
    lengths = rows.new_full((rows.shape[0], 1), rows.shape[1] ** 0.5)
    return torch._weight_norm(rows, lengths)


class Layers(nn.Sequential):
    """Hidden layers; with no widths, the identity."""

    def __init__(
        self, members: int, inputs: int, widths: Sequence[int], config: NetworkConfig
    ) -> None:
        sizes = (inputs, *widths)
        super().__init__(*(Linear(members, *pair) for pair in pairwise(sizes)))
        self.outputs = sizes[-1]
        self.rms_norm = config.rms_norm
        self.activation = ACTIVATIONS[config.activation]

    def forward(self, x: Tensor) -> Tensor:
        for layer in self:
            x = layer(x)
            if self.rms_norm:
                # Activated before the view: changing a view in place costs autograd four copies.
                x = self.activation(rms_norm(x.flatten(0, 1))).view(x.shape)
            else:
                x = self.activation(x)
        return x


class Towers(nn.ModuleList):
    """Layers over slices of the observation, side by side; with none, the observation itself."""

    def __init__(self, members: int, inputs: int, config: NetworkConfig) -> None:
        towers = [Layers(members, t.inputs(inputs), t.hidden, config) for t in config.towers]
        super().__init__(towers)
        self.members = members
        self.slices = [slice(tower.start, tower.stop) for tower in config.towers]
        self.outputs = sum(tower.outputs for tower in towers) or inputs

    def forward(self, observation: Tensor) -> Tensor:
        """[batch, observation] → [members or 1, batch, outputs]"""
        x = observation.unsqueeze(0)
        if not self.slices:
            return x
        parts = [tower(x[..., part]) for tower, part in zip(self, self.slices, strict=True)]
        return torch.cat([part.expand(self.members, -1, -1) for part in parts], -1)


class Actor(nn.Module):
    """Proposes an action for each head. SAC's also gives the spread of a Gaussian around it."""

    def __init__(self, spaces: Spaces, config: AlgorithmConfig, outputs: int = 0) -> None:
        super().__init__()
        self.stochastic = config.name == "sac"
        self.noise_shape: tuple[int, ...] = (spaces.action_size,)
        self.encoder = Encoder(spaces)
        self.towers = Towers(1, self.encoder.outputs, config.actor)
        widths = known(config.actor.hidden)
        self.hidden = Layers(config.heads, self.towers.outputs, widths, config.actor)
        outputs = outputs or spaces.action_size * (2 if self.stochastic else 1)
        # Small first actions start where tanh passes gradients.
        self.out = Output(config.heads, self.hidden.outputs, outputs, spaces, config, gain=0.1)
        if self.stochastic:
            self.out.bias.detach()[..., spaces.action_size * self.out.tasks :] += FIRST_LOG_STD

    def forward(self, observation: Tensor) -> Tensor:
        """[batch, observation] → actions in [-1, 1], [heads, batch, action]"""
        mean = self.gaussian(observation)[0] if self.stochastic else self._outputs(observation)
        return mean.tanh()

    def gaussian(self, observation: Tensor) -> tuple[Tensor, Tensor]:
        """SAC's mean and log σ before tanh, each [heads, batch, action]."""
        mean, log_std = self._outputs(observation).chunk(2, -1)
        return mean, log_std.clamp(*LOG_STD_RANGE)

    def noise(self, rng: np.random.Generator, rows: int) -> Floats:
        """The randomness that `sample` turns into `rows` actions."""
        return rng.standard_normal((rows, *self.noise_shape), np.float32)

    def sample(self, observation: Tensor, noise: Tensor) -> Tensor:
        """A draw from a stochastic actor's distribution, [heads, batch, action]."""
        mean, log_std = self.gaussian(observation)
        return torch.addcmul(mean, log_std.exp(), noise).tanh()

    def _outputs(self, observation: Tensor) -> Tensor:
        return self._head(self.encoder.encode(observation))

    def _head(self, features: Tensor) -> Tensor:
        return self.out.for_task(self.hidden(self.towers(features)), features)


class Critic(nn.Module):
    """Every critic of every head. Heads share towers; a head's twin critics share nothing."""

    def __init__(self, spaces: Spaces, config: AlgorithmConfig) -> None:
        super().__init__()
        network = config.critic
        self.heads, self.twins = config.heads, known(config.critics)
        self.action_gain = network.action_gain
        self.plain = not (network.towers or network.action_tower) and self.heads == 1
        self.encoder = Encoder(spaces)
        self.towers = Towers(self.twins, self.encoder.outputs, network)
        self.action_tower = Layers(self.twins, spaces.action_size, network.action_tower, network)
        members, inputs = self.heads * self.twins, self.towers.outputs + self.action_tower.outputs
        self.hidden = Layers(members, inputs, known(network.hidden), network)
        self.out = Output(members, self.hidden.outputs, 1, spaces, config)

    def forward(self, observation: Tensor, action: Tensor) -> Tensor:
        """[batch, observation], [heads or 1, batch, action] → Q, [heads, twins, batch]"""
        observation, action = self.encoder.encode(observation), action * self.action_gain
        if self.plain:
            x = torch.cat([observation.unsqueeze(0), action], -1)
        else:
            x = self._joined(observation, action)
        return self.out.for_task(self.hidden(x), observation).view(self.heads, self.twins, -1)

    def _joined(self, observation: Tensor, action: Tensor) -> Tensor:
        # The heads' actions pass through the shared tower as one long batch.
        acted = self.action_tower(action.flatten(0, 1).unsqueeze(0))
        parts = self.towers(observation), acted.unflatten(1, action.shape[:2]).transpose(0, 1)
        joined = torch.cat([part.expand(self.heads, self.twins, -1, -1) for part in parts], -1)
        return joined.flatten(0, 1)


class Value(nn.Module):
    """PPO's critic. It reads the actor's features, so that images are convolved once."""

    def __init__(self, features: int, config: AlgorithmConfig) -> None:
        super().__init__()
        self.towers = Towers(1, features, config.critic)
        self.hidden = Layers(1, self.towers.outputs, known(config.critic.hidden), config.critic)
        self.out = Linear(1, self.hidden.outputs, 1, gain=0.1)

    def forward(self, features: Tensor) -> Tensor:
        """[batch, features] → V, [batch]"""
        value: Tensor = self.out(self.hidden(self.towers(features)))
        return value.view(-1)
