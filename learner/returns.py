"""The one place where termination, truncation, returns, advantages and discounts are decided."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from footfall.core.records import Transitions
from footfall.core.spaces import Floats


@dataclass(frozen=True)
class Returns:
    reward: Floats  # [n]
    discount: Floats  # [n]
    last: NDArray[np.intp]  # [n], the row whose next observation the critic is asked about
    horizon: NDArray[np.intp]  # [n], the k below


def n_step_returns(transitions: Transitions, n: int, gamma: float) -> Returns:
    """The target for row t is `reward + discount · Q(next_observation[last])`, where

        reward = Σ_{i<k} γ^i r[t+i]        discount = 0 if step t+k−1 terminated, else γ^k

    and k ≤ n is as many steps of its episode as follow it here. So a time limit, a fault or a
    missing chunk only shortens k, and only termination ends the bootstrap.
    """
    order = np.argsort(transitions.episode, kind="stable")
    episode, step_reward = transitions.episode[order], transitions.reward[order]
    reward, horizon = step_reward.copy(), np.ones(len(order), np.intp)
    for i in range(1, min(n, len(order))):
        follows = episode[i:] == episode[:-i]
        reward[:-i] += np.float32(gamma**i) * step_reward[i:] * follows
        horizon[:-i] += follows
    last = order[np.arange(len(order)) + horizon - 1]
    discount = (gamma**horizon * ~transitions.terminated[last]).astype(np.float32)
    back = np.argsort(order)
    return Returns(reward[back], discount[back], last[back], horizon[back])


def advantages(
    transitions: Transitions, values: Floats, next_values: Floats, gamma: float, lambda_: float
) -> Floats:
    """Generalised advantage estimates (Schulman et al. 2015, arXiv:1506.02438), [n]:

        A[t] = δ[t] + γ λ A[t+1]        δ[t] = one-step target − V(observation[t])

    The sum ends with the last step of the episode that is here, and that step's target is the same
    as in `n_step_returns`.
    """
    one_step = n_step_returns(transitions, 1, gamma)
    errors = one_step.reward + one_step.discount * next_values - values
    later: dict[int, float] = {}  # for each episode, the estimate of the step after this one
    estimates = np.empty_like(errors)
    for t, episode in reversed(list(enumerate(transitions.episode.tolist()))):
        estimates[t] = later[episode] = errors[t] + gamma * lambda_ * later.get(episode, 0.0)
    return estimates
