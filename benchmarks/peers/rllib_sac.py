"""One trial of RLlib's SAC, which samples and learns in this process."""

import numpy as np
from referee import Referee

from footfall.core.deployment import RayConfig
from footfall.services.ray_start import ray_session


def train(referee: Referee) -> None:
    import torch
    from ray.rllib.algorithms.sac import SACConfig
    from ray.rllib.core import Columns
    from ray.rllib.core.rl_module.default_model_config import DefaultModelConfig
    from ray.rllib.utils.spaces.space_utils import unsquash_action

    training = referee.settings["training"]
    algorithm = (
        SACConfig()
        .environment(referee.env)
        .env_runners(num_env_runners=0)
        .learners(num_learners=0)
        .training(**training | {"n_step": tuple(training["n_step"])})
        .rl_module(model_config=DefaultModelConfig(**referee.settings["model"]))
        .debugging(seed=referee.seed, log_sys_usage=False)
        .build_algo()
    )
    module = algorithm.get_module()

    def act(observations: np.ndarray) -> np.ndarray:
        """tanh of the mean, as for the other systems."""
        batch = {Columns.OBS: torch.tensor(observations, dtype=torch.float32)}
        with torch.no_grad():
            mean, _ = module.forward_inference(batch)[Columns.ACTION_DIST_INPUTS].chunk(2, -1)
        return unsquash_action(mean.tanh().numpy(), module.action_space)

    steps = updates = 0
    while referee.play_on(act, steps, updates):
        result = algorithm.train()
        steps = int(result["num_env_steps_sampled_lifetime"])
        learner = result.get("learners", {}).get("default_policy", {})
        trained = learner.get("num_module_steps_trained_lifetime", 0)
        updates = int(trained) // training["train_batch_size_per_learner"]
    algorithm.stop()


if __name__ == "__main__":
    with ray_session(RayConfig()):  # before RLlib can start a Ray that contacts outside addresses
        train(Referee.from_command_line())
