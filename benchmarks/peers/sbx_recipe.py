"""footfall's recipe, through the classes and states that SBX lets its users replace."""

from functools import partial
from typing import Any

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
import optax
from flax.training.train_state import TrainState
from sbx import SAC
from sbx.common.distributions import TanhTransformedDistribution
from sbx.common.policies import SquashedGaussianActor, VectorCritic, tfd
from stable_baselines3.common.buffers import NStepReplayBuffer
from stable_baselines3.common.type_aliases import ReplayBufferSamples
from stable_baselines3.common.vec_env import VecNormalize


class Actor(SquashedGaussianActor):
    """SBX's `layer_norm` reaches its critics only."""

    layer_norm: bool = True
    first_log_std: float = 0.0

    @nn.compact
    def __call__(self, x: jnp.ndarray) -> tfd.Distribution:
        for width in self.net_arch:
            x = nn.Dense(width)(x)
            x = self.activation_fn(nn.RMSNorm(use_scale=False)(x) if self.layer_norm else x)
        small = nn.initializers.variance_scaling(0.1**2 / 3, "fan_in", "uniform")
        mean, log_std = jnp.split(nn.Dense(2 * self.action_dim, kernel_init=small)(x), 2, -1)
        std = jnp.exp((log_std + self.first_log_std).clip(self.log_std_min, self.log_std_max))
        return TanhTransformedDistribution(tfd.MultivariateNormalDiag(mean, std))


class Critics(VectorCritic):
    action_gain: float = 1.0

    def __call__(self, obs: jnp.ndarray, action: jnp.ndarray) -> jnp.ndarray:
        return super().__call__(obs, self.action_gain * action)


class Replay(NStepReplayBuffer):
    """Favours recent steps. Rewards get a fixed factor, or else a running RMS of `reward_size`."""

    def __init__(
        self,
        *args: Any,
        recency: float,
        reward_scale: float | None,
        reward_size: float,
        reward_memory: int,
        **options: Any,
    ) -> None:
        super().__init__(*args, **options)
        self._recency, self._factor = recency, reward_scale
        self._size, self._memory = reward_size, reward_memory
        self._drawn, self._mean_square = 0, 0.0

    def sample(self, batch_size: int, env: VecNormalize | None = None) -> ReplayBufferSamples:
        ages = (np.random.random(batch_size) ** self._recency * self.size()).astype(int)
        batch = self._get_samples((self.pos - 1 - ages) % self.buffer_size, env)
        self._drawn = min(self._drawn + batch_size, max(self._memory, batch_size))
        share = batch_size / self._drawn
        self._mean_square += share * (float(batch.rewards.square().mean()) - self._mean_square)
        factor = self._factor or self._size / max(self._mean_square, 1e-20) ** 0.5
        return batch._replace(rewards=factor * batch.rewards)


def options(settings: dict[str, Any]) -> dict[str, Any]:
    policy = settings["policy"] | {
        "activation_fn": getattr(nn, settings["activation"]),
        "actor_class": partial(Actor, **settings["actor"]),
        "vector_critic_class": partial(Critics, **settings["critic"]),
    }
    replay = {"replay_buffer_class": Replay, "replay_buffer_kwargs": dict(settings["replay"])}
    return {"policy_kwargs": policy} | replay


def set_temperature_rate(model: SAC, rate: float) -> None:
    state = model.ent_coef_state
    model.ent_coef_state = TrainState.create(
        apply_fn=state.apply_fn, params=state.params, tx=optax.adam(rate)
    )
