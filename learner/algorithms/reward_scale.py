"""The factor between the env's rewards and the critics' units."""

import torch
from torch import Tensor, nn

from footfall.core.recipe import AlgorithmConfig
from footfall.core.spaces import Spaces
from footfall.learner.algorithms.by_task import ByTask

VALUE_SIZE = 10.0  # in the critics' units, the value of earning a typical reward for ever
MEMORY = 1000  # updates, or rounds of PPO, over which the size of rewards is averaged


class RewardScale(nn.Module):
    """Multiplies rewards by the configured factor, or else divides them by their running RMS.

    Each task has its own, so that one with large rewards does not drown the others.
    """

    def __init__(self, config: AlgorithmConfig, spaces: Spaces) -> None:
        super().__init__()
        ones = torch.ones(len(spaces.tasks) or 1)
        self._running = config.reward_scale is None
        summed = 1 if config.on_policy else config.n_step  # steps in each reward that it is given
        # What a reward of 1, or with a running scale one of typical size, is to the critic.
        self.unit = config.reward_scale or VALUE_SIZE * (1 - config.discount**summed)
        # The config's, not the checkpoint's, when a run resumes with another.
        self.factor = nn.Buffer(ones * (config.reward_scale or 1.0), persistent=False)
        self.count = nn.Buffer(torch.zeros_like(ones))
        self.mean_square = nn.Buffer(torch.zeros_like(ones))

    def forward(self, reward: Tensor, tasks: ByTask) -> Tensor:
        if self._running:
            present = tasks.present
            share = present / self.count.add_(present).clamp_(max=MEMORY).clamp(min=1)
            self.mean_square.lerp_(tasks.mean(reward.square()), share)
            torch.mul(self.mean_square.clamp(min=1e-20).rsqrt_(), self.unit, out=self.factor)
        return reward * tasks.for_rows(self.factor)
