"""One trial of Stable-Baselines3's SAC, or of SBX's, which has the same interface."""

import os
from functools import partial
from importlib import import_module
from typing import Any

import gymnasium as gym
import numpy as np
from referee import Referee
from stable_baselines3.common.callbacks import ConvertCallback
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.running_mean_std import RunningMeanStd
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize


class Float32Normalize(VecNormalize):
    """Every sampled batch passes through this, and float64 would cost the peer time."""

    def _normalize_obs(self, obs: np.ndarray, obs_rms: RunningMeanStd) -> np.ndarray:
        standard = np.subtract(obs, obs_rms.mean.astype(np.float32), dtype=np.float32)
        standard *= ((obs_rms.var + self.epsilon) ** -0.5).astype(np.float32)
        return standard.clip(-self.clip_obs, self.clip_obs, out=standard)


def build(env_id: str, seed: int, settings: dict[str, Any]) -> OffPolicyAlgorithm:
    if settings["library"] == "sbx":
        import jax

        # On one core, handing each call to another thread only costs time.
        jax.config.update("jax_cpu_enable_async_dispatch", len(os.sched_getaffinity(0)) > 1)

    envs = DummyVecEnv([lambda: gym.make(env_id)] * settings.get("envs", 1))
    # The replay takes the space's type, and the networks read float32. This halves its memory.
    space = envs.observation_space
    envs.observation_space = gym.spaces.Box(*np.float32([space.low, space.high]))
    if "normalise" in settings:
        envs = Float32Normalize(envs, **settings["normalise"])
    sac = partial(
        import_module(settings["library"]).SAC, "MlpPolicy", envs, seed=seed, device="cpu"
    )
    if "policy" not in settings:
        return sac(**settings["model"])
    import sbx_recipe

    model = sac(**settings["model"], **sbx_recipe.options(settings))
    sbx_recipe.set_temperature_rate(model, settings["temperature_rate"])
    return model


def main() -> None:
    referee = Referee.from_command_line()
    model = build(referee.env, referee.seed, referee.settings)
    statistics = model.get_vec_normalize_env()

    def act(observations: np.ndarray) -> np.ndarray:
        inputs = statistics.normalize_obs(observations) if statistics else observations
        return model.predict(inputs, deterministic=True)[0]

    def play_on(*_: object) -> bool:
        return referee.play_on(act, model.num_timesteps, model._n_updates)

    model.learn(10**12, ConvertCallback(play_on), log_interval=None)


if __name__ == "__main__":
    main()
