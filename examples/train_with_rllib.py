"""Trains RLlib's PPO on one of footfall's envs.

pip install '.[opensim,rllib]'
python examples/train_with_rllib.py --env footfall/Prosthetics-v0 --runners 2
"""

import argparse
from collections.abc import Iterator
from math import isnan, nan
from typing import Any

import footfall
from footfall.core.deployment import RayConfig
from footfall.services.ray_start import ray_session


def train(env: str, runners: int, batch: int, iterations: int) -> Iterator[dict[str, Any]]:
    """Yields RLlib's result for each iteration."""
    # Without a session, RLlib would start a Ray that contacts cloud metadata addresses.
    with ray_session(RayConfig()):
        from ray.rllib.algorithms.ppo import PPOConfig
        from ray.tune import register_env

        # The runners are processes of their own. This has each of them import footfall.
        register_env("footfall", lambda kwargs: footfall.make(env, **kwargs))
        algorithm = (
            PPOConfig()
            .environment("footfall", env_config={})  # the env's arguments, such as "speed"
            # OpenSim can take longer for a batch than the 60 s that RLlib waits.
            .env_runners(num_env_runners=runners, sample_timeout_s=None)
            .training(train_batch_size_per_learner=batch, minibatch_size=min(batch, 128))
            .build_algo()
        )
        try:
            for _ in range(iterations):
                yield algorithm.train()
        finally:
            algorithm.stop()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--env", default="footfall/Prosthetics-v0")
    parser.add_argument("--runners", type=int, default=1, help="processes that step the env")
    parser.add_argument("--batch", type=int, default=512, help="steps in an iteration")
    parser.add_argument("--iterations", type=int, default=10)
    for result in train(**vars(parser.parse_args())):
        mean = result["env_runners"].get("episode_return_mean", nan)
        returns = "no episode has ended" if isnan(mean) else f"mean return {mean:.1f}"
        print(f"{result['num_env_steps_sampled_lifetime']:,.0f} steps: {returns}")
