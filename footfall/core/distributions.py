"""PPO's actors, which can say how likely an action is."""

from abc import ABC, abstractmethod
from math import e, log, pi

import numpy as np
import torch
from torch import Tensor, nn

from footfall.core.embedding import TaskEncoder
from footfall.core.network import Actor
from footfall.core.recipe import AlgorithmConfig
from footfall.core.spaces import Floats, Spaces

FIRST_LOG_STD = -0.5
NEVER = -1e9  # the logit of a choice that does not exist; −∞ would make its entropy NaN


def normal_log_prob(value: Tensor, mean: Tensor, log_std: Tensor) -> Tensor:
    """Of independent Gaussians along the last dimension."""
    z = (value - mean) / log_std.exp()
    return -0.5 * z.square().sum(-1) - (log_std + 0.5 * log(2 * pi)).sum(-1)


def normal_entropy(log_std: Tensor) -> Tensor:
    return (log_std + 0.5 * log(2 * pi * e)).sum(-1)


class Distribution(Actor, ABC):
    """An actor of one head. `assess` takes the features that its `encoder` gives.

    One with a `task_encoder` reads observations that have been through it.
    """

    def __init__(self, spaces: Spaces, config: AlgorithmConfig, outputs: int) -> None:
        task_encoder = TaskEncoder(spaces, config.embedding) if config.embeds_tasks else None
        super().__init__(task_encoder.embedded if task_encoder else spaces, config, outputs)
        self.task_encoder = task_encoder
        self.stochastic = True

    @abstractmethod
    def assess(self, features: Tensor, action: Tensor) -> tuple[Tensor, Tensor]:
        """log π(action | s) and the entropy of π(· | s), each [batch]."""


class Gaussian(Distribution):
    """N(tanh(output), σ), with one learned σ for each dimension.

    With a task embedding σ depends on the input too, so that a reward for entropy can tell states
    apart, and each task can be as exact as it needs.

    A draw may leave [-1, 1]. It is learned from as drawn, and clipped on its way to the env.
    """

    def __init__(self, spaces: Spaces, config: AlgorithmConfig) -> None:
        super().__init__(spaces, config, spaces.action_size * (2 if config.embeds_tasks else 1))
        self._least_log_std = log(config.embedding.least_std)
        self.log_std = nn.Parameter(torch.full((spaces.action_size,), FIRST_LOG_STD))

    def forward(self, observation: Tensor) -> Tensor:
        return self._outputs(observation)[..., : self.log_std.shape[0]].tanh()

    def sample(self, observation: Tensor, noise: Tensor) -> Tensor:
        mean, log_std = self._moments(self._outputs(observation))
        return torch.addcmul(mean, log_std.exp(), noise)

    def assess(self, features: Tensor, action: Tensor) -> tuple[Tensor, Tensor]:
        mean, log_std = self._moments(self._head(features)[0])
        return normal_log_prob(action, mean, log_std), normal_entropy(log_std).expand(len(action))

    def _moments(self, outputs: Tensor) -> tuple[Tensor, Tensor]:
        """The mean and log σ."""
        if self.task_encoder is None:
            return outputs.tanh(), self.log_std
        mean, spread = outputs.chunk(2, -1)
        return mean.tanh(), (self.log_std + spread).clamp(min=self._least_log_std)


class Categorical(Distribution):
    """An independent choice for each part of the action."""

    def __init__(self, spaces: Spaces, config: AlgorithmConfig) -> None:
        most = max(spaces.choices)
        super().__init__(spaces, config, spaces.action_size * most)
        self.noise_shape = (spaces.action_size, most)
        self.padding = nn.Buffer(torch.zeros(self.noise_shape), persistent=False)
        # On the meta device, where model files are checked, arithmetic would import the compiler.
        for part, choices in enumerate(spaces.choices):
            self.padding[part, choices:].fill_(NEVER)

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
