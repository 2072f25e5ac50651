"""The factor between the env's rewards and the critics' units."""

import torch
from torch import Tensor, nn

from footfall.core.recipe import AlgorithmConfig

VALUE_SIZE = 10.0  # in the critics' units, the value of earning a typical reward for ever
MEMORY = 1000  # updates, or rounds of PPO, over which the size of rewards is averaged


class RewardScale(nn.Module):
    """Multiplies rewards by the configured factor, or else divides them by their running RMS."""

    def __init__(self, config: AlgorithmConfig) -> None:
        super().__init__()
        self._running = config.reward_scale is None
        summed = 1 if config.on_policy else config.n_step  # steps in each reward that it is given
        self._size = VALUE_SIZE * (1 - config.discount**summed)
        # The config's, not the checkpoint's, when a run resumes with another.
        self.factor = nn.Buffer(torch.tensor(config.reward_scale or 1.0), persistent=False)
        self.count = nn.Buffer(torch.zeros(()))
        self.mean_square = nn.Buffer(torch.zeros(()))

    def forward(self, reward: Tensor) -> Tensor:
        if self._running:
            share = self.count.add_(1).clamp_(max=MEMORY).reciprocal()
            self.mean_square.lerp_(reward.square().mean(), share)
            torch.mul(self.mean_square.clamp(min=1e-20).rsqrt_(), self._size, out=self.factor)
        return reward * self.factor
