"""PPO's actors, which can say how likely an action is."""

from abc import ABC, abstractmethod
from math import log, pi

import numpy as np
import torch
from torch import Tensor, nn

from footfall.core.network import Actor
from footfall.core.recipe import AlgorithmConfig
from footfall.core.spaces import Floats, Spaces

FIRST_LOG_STD = -0.5
NEVER = -1e9  # the logit of a choice that does not exist; −∞ would make its entropy NaN


class Distribution(Actor, ABC):
    """An actor of one head. `assess` takes the features that its `encoder` gives."""

    def __init__(self, spaces: Spaces, config: AlgorithmConfig, outputs: int) -> None:
        super().__init__(spaces, config, outputs)
        self.stochastic = True

    @abstractmethod
    def assess(self, features: Tensor, action: Tensor) -> tuple[Tensor, Tensor]:
        """log π(action | s) and the entropy of π(· | s), each [batch]."""


class Gaussian(Distribution):
    """N(tanh(output), σ), with one learned σ for each dimension.

    A draw may leave [-1, 1]. It is learned from as drawn, and clipped on its way to the env.
    """

    def __init__(self, spaces: Spaces, config: AlgorithmConfig) -> None:
        super().__init__(spaces, config, spaces.action_size)
        self.log_std = nn.Parameter(torch.full((spaces.action_size,), FIRST_LOG_STD))

    def forward(self, observation: Tensor) -> Tensor:
        return self._outputs(observation).tanh()

    def sample(self, observation: Tensor, noise: Tensor) -> Tensor:
        return torch.addcmul(self.forward(observation), self.log_std.exp(), noise)

    def assess(self, features: Tensor, action: Tensor) -> tuple[Tensor, Tensor]:
        z = (action - self._head(features)[0].tanh()) / self.log_std.exp()
        log_scale = (self.log_std + 0.5 * log(2 * pi)).sum()
        entropy = log_scale + 0.5 * len(self.log_std)
        return -0.5 * z.square().sum(-1) - log_scale, entropy.expand(len(action))


class Categorical(Distribution):
    """An independent choice for each part of the action."""

    def __init__(self, spaces: Spaces, config: AlgorithmConfig) -> None:
        most = max(spaces.choices)
        super().__init__(spaces, config, spaces.action_size * most)
        self.noise_shape = (spaces.action_size, most)
        absent = torch.arange(most) >= torch.tensor(spaces.choices)[:, None]
        self.padding = nn.Buffer(NEVER * absent.float(), persistent=False)

    def forward(self, observation: Tensor) -> Tensor:
        return self._logits(self._outputs(observation)).argmax(-1).to(observation.dtype)

    def noise(self, rng: np.random.Generator, rows: int) -> Floats:
        """The largest of logits plus Gumbel noise is a draw from their softmax."""
        return rng.gumbel(size=(rows, *self.noise_shape)).astype(np.float32)

    def sample(self, observation: Tensor, noise: Tensor) -> Tensor:
        return (self._logits(self._outputs(observation)) + noise).argmax(-1).to(observation.dtype)

    def assess(self, features: Tensor, action: Tensor) -> tuple[Tensor, Tensor]:
        log_probs = self._logits(self._head(features)[0]).log_softmax(-1)
        chosen = log_probs.gather(-1, action.long().unsqueeze(-1))
        return chosen.sum((1, 2)), -(log_probs.exp() * log_probs).sum((1, 2))

    def _logits(self, outputs: Tensor) -> Tensor:
        """[..., outputs] → [..., action, choices]"""
        return outputs.reshape(*outputs.shape[:-1], *self.noise_shape) + self.padding


def actor_for(spaces: Spaces, config: AlgorithmConfig) -> Actor:
    if not config.on_policy:
        return Actor(spaces, config)
    return Categorical(spaces, config) if spaces.discrete else Gaussian(spaces, config)
