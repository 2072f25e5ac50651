"""Task embedding's two networks (Hausman et al. 2018): task → latent, and behaviour → latent."""

from collections.abc import Sequence
from dataclasses import replace
from math import log

import torch
from torch import Tensor, nn
from torch.nn.functional import logsigmoid

from footfall.core.network import Layers, Linear
from footfall.core.recipe import EmbeddingConfig, NetworkConfig
from footfall.core.spaces import Field, Spaces

_PLAIN_TANH = NetworkConfig(activation="tanh", rms_norm=False)


class _Moments(nn.Module):
    """[batch, inputs] → the makings of a mean and of a σ, each [batch, outputs].

    The second starts at 0 for every input.
    """

    def __init__(self, inputs: int, hidden: Sequence[int], outputs: int) -> None:
        super().__init__()
        self.hidden = Layers(1, inputs, hidden, _PLAIN_TANH)
        self.out = Linear(1, self.hidden.outputs, 2 * outputs)
        self.out.weight.detach()[..., outputs:].zero_()
        self.out.bias.detach().zero_()

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        mean, spread = self.out(self.hidden(x.unsqueeze(0)))[0].chunk(2, -1)
        return mean, spread


class TaskEncoder(nn.Module):
    """p(z | task), a Gaussian. It puts z in the place of an observation's one-hot."""

    def __init__(self, spaces: Spaces, config: EmbeddingConfig) -> None:
        super().__init__()
        self.config, self._columns = config, spaces.task_columns
        size = spaces.task_columns.start + config.latents
        self.embedded = replace(spaces, fields=(Field((), (size,)),), tasks=())
        self.network = _Moments(len(spaces.tasks), config.encoder, config.latents)
        # A one-hot has one active input. Scaled as for many, all tasks would start as one latent.
        first = next(self.network.parameters())
        first.detach().mul_(2 * len(spaces.tasks) ** 0.5)
        self.fixed: Tensor | None = None  # [latents], which then stands for every task

    def gaussian(self, one_hot: Tensor) -> tuple[Tensor, Tensor]:
        """[batch, tasks] → the mean and log σ, each [batch, latents]."""
        config = self.config
        mean, spread = self.network(one_hot)
        # A sigmoid bounds σ, for at a hard limit it would lose its gradient and stay there.
        start = log(config.first_std / (config.most_std - config.first_std))
        log_std = log(config.most_std) + logsigmoid(spread + start)
        return mean.tanh(), log_std.clamp(min=log(config.least_std))

    def latent(self, observation: Tensor, noise: Tensor | None = None) -> Tensor:
        """z = mean + σ × noise for each row's task, or without noise the mean, [batch, latents]."""
        if self.fixed is not None:
            return self.fixed.to(observation).expand(observation.shape[0], -1)
        one_hot = observation[:, self._columns]
        if noise is None:
            return self.network.forward(one_hot)[0].tanh()
        mean, log_std = self.gaussian(one_hot)
        return torch.addcmul(mean, log_std.exp(), noise)

    def forward(self, observation: Tensor, noise: Tensor | None = None) -> Tensor:
        values = observation[:, : self._columns.start]
        return torch.cat([values, self.latent(observation, noise)], 1)


class Inference(nn.Module):
    """q(z | window), a Gaussian. It is never shown the one-hot."""

    def __init__(self, spaces: Spaces, config: EmbeddingConfig) -> None:
        super().__init__()
        self.config, self._values = config, spaces.task_columns.start
        self.network = _Moments(config.window * self._values, config.inference, config.latents)

    def forward(self, windows: Tensor) -> tuple[Tensor, Tensor]:
        """Normalised [batch, window, observation] → the mean and log σ, each [batch, latents]."""
        mean, spread = self.network(windows[..., : self._values].flatten(1))
        log_std = spread + log(self.config.inference_std)
        return mean, log_std.clamp(min=log(self.config.least_std))
