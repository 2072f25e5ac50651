"""What each system trains with. A trial's record holds these values."""

import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any

import gymnasium as gym

from footfall.core.config import Config
from footfall.core.network import FIRST_LOG_STD
from footfall.core.spaces import Spaces
from footfall.core.wire import to_plain
from footfall.learner import defaults
from footfall.learner.algorithms import reward_scale
from footfall.services.settings.sources import Sources, assignments
from footfall.sims.task import describe

# `mujoco-defaults` in hyperparams/sac.yml of github.com/DLR-RM/rl-baselines3-zoo (00128b5): the
# library's defaults, but for the warm-up. SBX's README has it train from the same file.
RL_ZOO = {"model": {"learning_starts": 10_000}}

# rllib/examples/algorithms/sac/halfcheetah_sac.py of github.com/ray-project/ray (1937f17), which
# samples and learns in one process, with an update for 5 steps. The other MuJoCo examples there
# suit larger machines: humanoid_sac.py has layers of 1,024, and mujoco_sac.py five more processes.
RLLIB_TUNED = {
    "training": {
        "initial_alpha": 1.001,
        "actor_lr": 2e-4,
        "critic_lr": 8e-4,
        "alpha_lr": 9e-4,
        "n_step": [1, 5],
        "tau": 0.005,
        "train_batch_size_per_learner": 256,
        "target_network_update_freq": 1,
        "num_steps_sampled_before_learning_starts": 10_000,
        "replay_buffer_config": {
            "type": "PrioritizedEpisodeReplayBuffer",
            "capacity": 100_000,
            "alpha": 0.6,
            "beta": 0.4,
        },
    },
    "model": {
        "fcnet_hiddens": [256, 256],
        "fcnet_activation": "relu",
        "fcnet_kernel_initializer": "xavier_uniform_",
        "head_fcnet_hiddens": [],
        "head_fcnet_activation": None,
        "head_fcnet_kernel_initializer": "orthogonal_",
        "head_fcnet_kernel_initializer_kwargs": {"gain": 0.01},
    },
}

# SBX runs a call's updates in one compiled loop. It compiles once where the actor's delay divides
# their number.
UPDATES_IN_A_CALL = 24
TIMED_STEPS = 200


def settings_of(env: str, changes: Sequence[str]) -> dict[str, dict[str, Any]]:
    """Each system's settings. `changes` are footfall's `--set` arguments."""
    config = Sources(None, ({"env": env}, *assignments(changes))).config()
    task = replace(describe(config.stage_envs), step_seconds=step_seconds(env))
    config = defaults.fit(config, task)
    plain = to_plain(config)
    return {
        "footfall": {"set": list(changes)}
        | {key: plain[key] for key in ("algorithm", "learner", "actors", "evaluation")},
        "sbx-recipe": {"library": "sbx"} | as_sbx_options(config, task.spaces),
        "sbx": {"library": "sbx"} | RL_ZOO,
        "sb3": {"library": "stable_baselines3"} | RL_ZOO,
        "rllib": RLLIB_TUNED,
    }


def step_seconds(env: str) -> float:
    with closing(gym.wrappers.Autoreset(gym.make(env))) as simulator:
        simulator.reset(seed=0)
        began = time.process_time()
        for _ in range(TIMED_STEPS):
            simulator.step(simulator.action_space.sample())
        return (time.process_time() - began) / TIMED_STEPS


def as_sbx_options(config: Config, spaces: Spaces) -> dict[str, Any]:
    """A fitted config in SBX's terms, without `soap`, `average_over` and `head_start`.

    Its critics have LayerNorm for RMS norm, and its observation statistics are `VecNormalize`'s.
    """
    recipe, learner, envs = config.algorithm, config.learner, config.actors.envs
    updates_a_round = envs * learner.updates_per_step
    rounds = max(1, round(UPDATES_IN_A_CALL / updates_a_round))
    return {
        "envs": envs,
        "normalise": {
            "norm_obs": recipe.normalise_observations,
            "clip_obs": recipe.observation_clip or 1e9,
            "norm_reward": False,
        },
        "replay": {
            "n_steps": recipe.n_step,
            "gamma": recipe.discount,
            "recency": recipe.recency,
            "reward_scale": recipe.reward_scale,
            "reward_size": reward_scale.VALUE_SIZE * (1 - recipe.discount**recipe.n_step),
            "reward_memory": reward_scale.MEMORY * recipe.batch_size,
        },
        "actor": {"layer_norm": recipe.actor.rms_norm, "first_log_std": FIRST_LOG_STD},
        "critic": {"action_gain": recipe.critic.action_gain},
        "temperature_rate": recipe.temperature_rate,
        "activation": recipe.critic.activation,
        "policy": {
            "net_arch": {"pi": list(recipe.actor.hidden), "qf": list(recipe.critic.hidden)},
            "layer_norm": recipe.critic.rms_norm,
            "n_critics": recipe.critics,
        },
        "model": {
            "learning_rate": recipe.actor_rate,
            "qf_learning_rate": recipe.critic_rate,
            "buffer_size": learner.replay_capacity,
            "learning_starts": learner.warmup_steps,
            "batch_size": recipe.batch_size,
            "tau": recipe.tau,
            "gamma": recipe.discount,
            "train_freq": rounds,
            "gradient_steps": round(rounds * updates_a_round),
            "policy_delay": recipe.actor_delay,
            "ent_coef": f"auto_{recipe.temperature}"
            if recipe.temperature_rate
            else recipe.temperature,
            "target_entropy": recipe.target_entropy * spaces.action_size,
        },
    }
