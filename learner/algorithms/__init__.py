"""The learning algorithms. They know tensors only, and need nothing but torch and NumPy."""

import torch

from footfall.core.recipe import AlgorithmConfig
from footfall.core.spaces import Spaces
from footfall.learner.algorithms.algorithm import Algorithm
from footfall.learner.algorithms.batch import Batch
from footfall.learner.algorithms.ppo import PPO
from footfall.learner.algorithms.sac import SAC
from footfall.learner.algorithms.td3 import TD3
from footfall.learner.algorithms.te_ppo import TaskEmbeddingPPO

__all__ = ["Algorithm", "Batch", "build"]

ALGORITHMS: dict[str, type[Algorithm]] = {
    "sac": SAC,
    "td3": TD3,
    "ddpg": TD3,  # one critic, no target noise, no delay: see AlgorithmConfig.fitted
    "ppo": PPO,
    "te-ppo": TaskEmbeddingPPO,
}


def build(config: AlgorithmConfig, spaces: Spaces, device: torch.device, seed: int) -> Algorithm:
    """A new algorithm whose first weights and noise follow from `seed` alone."""
    return ALGORITHMS[config.name](config.fitted(spaces), spaces, device, seed)
