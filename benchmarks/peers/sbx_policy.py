"""footfall's networks, as options of SBX's policy."""

from typing import Any

import flax.linen as nn
import jax.numpy as jnp
from sbx.common.distributions import TanhTransformedDistribution
from sbx.common.policies import SquashedGaussianActor, tfd


class LayerNormActor(SquashedGaussianActor):
    """SBX's `layer_norm` reaches its critics only, but it takes any `actor_class`."""

    @nn.compact
    def __call__(self, x: jnp.ndarray) -> tfd.Distribution:
        for width in self.net_arch:
            x = nn.LayerNorm(use_bias=False, use_scale=False)(nn.Dense(width)(x))
            x = self.activation_fn(x)
        small = nn.initializers.variance_scaling(0.1**2 / 3, "fan_in", "uniform")
        mean, log_std = jnp.split(nn.Dense(2 * self.action_dim, kernel_init=small)(x), 2, -1)
        std = jnp.exp(log_std.clip(self.log_std_min, self.log_std_max))
        return TanhTransformedDistribution(tfd.MultivariateNormalDiag(mean, std))


def policy_options(settings: dict[str, Any]) -> dict[str, Any]:
    return settings["policy"] | {
        "activation_fn": getattr(nn, settings["activation"]),
        "actor_class": LayerNormActor if settings["actor_layer_norm"] else SquashedGaussianActor,
    }
