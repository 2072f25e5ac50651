"""Observations, rewards and terminations from positions and velocities, for many steps at once.

Each follows its Gymnasium env's `step` operation for operation, so that the bits are the same.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from gymnasium.envs.mujoco.half_cheetah_v5 import HalfCheetahEnv
from gymnasium.envs.mujoco.hopper_v5 import HopperEnv
from gymnasium.envs.mujoco.inverted_pendulum_v5 import InvertedPendulumEnv
from gymnasium.envs.mujoco.swimmer_v5 import SwimmerEnv
from gymnasium.envs.mujoco.walker2d_v5 import Walker2dEnv
from numpy.typing import NDArray

from footfall.core.batches import Values

Outcome = tuple[Values, Values, NDArray[np.bool_]]  # observations, rewards and terminations
# From positions [B, T + 1, nq], which begin with the start, velocities [B, T, nv] and actions.
Rules = Callable[[Values, Values, NDArray[Any]], Outcome]


def rules_of(env: Any) -> Rules | None:
    """A subclass gets none, for it may have changed any of them."""
    if type(env) is InvertedPendulumEnv:
        return _balancing
    if type(env) in (HopperEnv, Walker2dEnv, HalfCheetahEnv, SwimmerEnv):
        return partial(_moving, env)
    return None


def _balancing(positions: Values, velocities: Values, _: NDArray[Any]) -> Outcome:
    fallen = np.abs(positions[:, 1:, 1]) > 0.2
    return np.concatenate([positions[:, 1:], velocities], axis=-1), 1.0 - fallen, fallen


def _moving(env: Any, positions: Values, velocities: Values, actions: NDArray[Any]) -> Outcome:
    rewards = env._forward_reward_weight * (np.diff(positions[..., 0]) / env.dt)
    positions, terminated = positions[:, 1:], np.zeros(rewards.shape, np.bool_)
    if isinstance(env, HopperEnv | Walker2dEnv):
        healthy = _within(positions[..., 1], env._healthy_z_range)
        healthy &= _within(positions[..., 2], env._healthy_angle_range)
        if isinstance(env, HopperEnv):
            for part in positions[..., 2:], velocities:
                healthy &= _within(part, env._healthy_state_range).all(axis=-1)
        rewards = rewards + healthy * env._healthy_reward
        terminated = ~healthy & bool(env._terminate_when_unhealthy)
        velocities = velocities.clip(-10, 10)
    rewards = rewards - env._ctrl_cost_weight * np.square(actions).sum(axis=-1)
    seen = positions[..., env.observation_structure["skipped_qpos"] :]
    return np.concatenate([seen, velocities], axis=-1), rewards, terminated


def _within(values: Values, limits: tuple[float, float]) -> NDArray[np.bool_]:
    return (limits[0] < values) & (values < limits[1])
