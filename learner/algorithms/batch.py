"""What an update learns from."""

from dataclasses import dataclass

from torch import Tensor


@dataclass(frozen=True)
class Batch:
    """Transitions that each span k ≤ n_step steps of one episode."""

    observation: Tensor  # [batch, observation], normalised
    action: Tensor  # [batch, action], in [-1, 1]
    reward: Tensor  # [batch], the discounted sum of the k rewards, unscaled
    discount: Tensor  # [batch], γ^k, or 0 where the episode terminated
    next_observation: Tensor  # [batch, observation], normalised, k steps later
