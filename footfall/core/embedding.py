"""Task embedding's two networks (Hausman et al. 2018): task → latent, and behaviour → latent."""

from collections.abc import Sequence
from dataclasses import replace
from math import log

import torch
from torch import Tensor, nn
from torch.nn.functional import logsigmoid, normalize

from footfall.core.network import Layers, Linear
from footfall.core.recipe import EmbeddingConfig, NetworkConfig
from footfall.core.spaces import Field, Spaces

FIRST_LENGTH = 0.8  # of each task's mean latent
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
        if not self.network.out.weight.is_meta:
            self._set_apart(len(spaces.tasks))
        self.fixed: Tensor | None = None  # [latents], which then stands for every task

    @torch.no_grad()
    def _set_apart(self, tasks: int) -> None:
        """Start the means at right angles to each other, as far as the latent has room.

        Left to chance, some would overlap. The policy would then tell their tasks apart by where
        it finds itself, and a latent between them would lead to one or the other.
        """
        network, latents = self.network, self.config.latents
        for layer in network.hidden:
            assert isinstance(layer, Linear)
            nn.init.orthogonal_(layer.weight[0], nn.init.calculate_gain("tanh"))
            layer.bias.zero_()
        means = FIRST_LENGTH * normalize(nn.init.orthogonal_(torch.empty(tasks, latents)))
        features = network.hidden(torch.eye(tasks)[None])[0]
        network.out.weight[0, :, :latents] = features.pinverse() @ means.atanh()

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
        return torch.cat([values, self.latent(observation, noise) * self.config.gain], 1)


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
