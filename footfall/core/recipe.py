"""The settings of the networks and the learning algorithm: the config's `algorithm` section."""

from dataclasses import dataclass, replace
from typing import Any, Literal

from footfall.core.errors import InputError
from footfall.core.setting import Section, setting
from footfall.core.spaces import Spaces

Activation = Literal["relu", "silu", "selu", "tanh"]

# What a checkpoint's tensors depend on, for their shapes or their meaning.
STRUCTURE = (
    "name",
    "actor",
    "critic",
    "critics",
    "heads",
    "task_heads",
    "embedding",
    "soap",
    "normalise_observations",
    "observation_clip",
)


@dataclass(frozen=True)
class TowerConfig(Section):
    """Layers that read one slice of the flat observation."""

    start: int | None = setting(None, "The slice's first index, as in Python; null is 0.")
    stop: int | None = setting(None, "The index after its last, as in Python; null is the end.")
    hidden: tuple[int, ...] = setting((), "Layer widths; with none the slice passes through.")

    def inputs(self, observation_size: int) -> int:
        return len(range(observation_size)[self.start : self.stop])


@dataclass(frozen=True)
class NetworkConfig(Section):
    hidden: tuple[int, ...] | None = setting(
        None,
        "Widths of each head's layers, after any towers; null is 2 × 128.",
    )
    towers: tuple[TowerConfig, ...] = setting(
        (), "Layers over slices of the observation (`start`, `stop`, `hidden`), shared by heads."
    )
    activation: Activation = setting("relu", "The function after each hidden layer.")
    rms_norm: bool = setting(True, "Divide each hidden layer by its RMS, before its activation.")


@dataclass(frozen=True)
class CriticConfig(NetworkConfig):
    action_tower: tuple[int, ...] = setting(
        (), "Widths of the layers that read the action before it joins the observation."
    )
    action_gain: float = setting(
        4.0, "Multiplies actions, which a long observation would otherwise drown.", gt=0
    )


@dataclass(frozen=True)
class ExplorationConfig(Section):
    """Gaussian noise on actions in [-1, 1]. On an episode's k-th noisy decision,

    σ = actor's scale × noise × episode_decay^episodes × decision_decay^(k − 1).
    """

    noise: float | None = setting(
        None, "σ of the noise on actions in [-1, 1]; null is 0.2, or 0 for SAC and PPO.", ge=0
    )
    correlation: float = setting(
        0.0, "Of a step's noise with the last step's, SAC's too; 0 is white.", ge=0, lt=1
    )
    every: int = setting(1, "Only every n-th decision of an episode is noisy.", ge=1)
    episode_decay: float = setting(1.0, "Multiplies σ for each episode of the run.", gt=0, le=1)
    decision_decay: float = setting(
        1.0, "Multiplies σ after each noisy decision of an episode.", gt=0, le=1
    )
    actor_scales: tuple[float, ...] = setting((1.0,), "Multipliers of σ, dealt to actors in turn.")


@dataclass(frozen=True)
class EmbeddingConfig(Section):
    latents: int = setting(4, "Dimensions of the latent that stands for a task.", ge=1, le=1024)
    encoder: tuple[int, ...] = setting((20, 20), "Widths of the layers from task to latent.")
    first_std: float = setting(0.1, "The σ of each task's latent at the start.", gt=0)
    most_std: float = setting(0.2, "The limit of that σ.", gt=0)
    least_std: float = setting(1e-6, "The floor of each σ: latent, inference and action.", gt=0)
    gain: float = setting(
        2.0, "Multiplies the policy's latent, which standardised observations would drown.", gt=0
    )
    window: int = setting(6, "Observations from which the latent is inferred.", ge=1, le=1000)
    inference: tuple[int, ...] = setting((20, 10), "Widths of the layers from window to latent.")
    inference_std: float = setting(2.0, "The σ of the inferred latent at the start.", gt=0)

    def __post_init__(self) -> None:
        if not self.least_std <= self.first_std < self.most_std:
            raise InputError("algorithm.embedding needs least_std ≤ first_std < most_std")


@dataclass(frozen=True)
class AlgorithmConfig(Section):
    name: Literal["sac", "td3", "ddpg", "ppo", "te-ppo"] = setting("sac", "The learning algorithm.")
    discount: float = setting(0.99, "γ, for each step.", ge=0, lt=1)
    n_step: int = setting(3, "Rewards summed before the critic's estimate is used.", ge=1, le=100)
    batch_size: int = setting(256, "Transitions in an update.", ge=1, le=65536)
    recency: float = setting(
        2.5, "The newest share x of the replay gets x^(1/this) of the draws; 1 is uniform.", ge=1
    )
    reward_scale: float | None = setting(
        None, "Multiplies rewards; null follows their running size, so units do not matter.", gt=0
    )
    normalise_observations: bool = setting(True, "Standardise observations by running statistics.")
    observation_clip: float | None = setting(
        5.0, "Limit of a standardised observation, in standard deviations; null for none.", gt=0
    )

    actor: NetworkConfig = setting(NetworkConfig(), "The network that chooses actions.")
    critic: CriticConfig = setting(
        CriticConfig(), "The networks that score actions, or in PPO states."
    )
    critics: int | None = setting(
        None,
        "Critics for each head, whose lowest score counts; null is 2, "
        "or 1 for DDPG and for SAC with at most 6 actions and 0.125 updates a step.",
        ge=1,
    )
    heads: int = setting(1, "Actor-critic pairs on shared towers, which vote on actions.", ge=1)
    task_heads: bool = setting(
        False,
        "In a multi-task env, give each task its own last layer in the actor and the critics.",
    )

    actor_rate: float = setting(7e-4, "The actor's learning rate.", gt=0)
    critic_rate: float = setting(1.5e-3, "The critics' learning rate.", gt=0)
    actor_rate_spread: float = setting(0.0, "Head i learns at actor_rate × (1 + i × this).")
    critic_rate_spread: float = setting(0.0, "Head i learns at critic_rate × (1 + i × this).")
    imitation_rate: float = setting(1e-3, "The actor's learning rate under a teacher.", gt=0)
    soap: bool = setting(True, "Run the critics' Adam in the eigenbasis of each layer's gradients.")
    average_over: int = setting(
        50, "A saved actor is a running mean over about this many of its steps.", ge=1
    )
    tau: float = setting(0.05, "τ, the share by which target networks move.", gt=0, le=1)
    actor_delay: int | None = setting(
        None, "Updates for each step of the actor; null is 2, or 1 for DDPG.", ge=1
    )
    fast_matmul: bool = setting(
        True, "Let matrix products use TF32 on CUDA, and bfloat16 on CPUs that are faster with it."
    )

    temperature: float = setting(0.05, "SAC: α, the weight of entropy, at the start.", gt=0)
    temperature_rate: float = setting(3e-3, "SAC: α's learning rate; 0 holds it fixed.", ge=0)
    target_entropy: float = setting(
        -0.5, "SAC: the entropy that α aims for, in nats for each action dimension.", lt=0.69
    )
    target_every: int = setting(1, "SAC: updates for each move of the target critics.", ge=1)
    target_noise: float | None = setting(
        None, "TD3: σ of the noise on target actions; null is 0.2, or 0 for DDPG.", ge=0
    )
    target_noise_clip: float = setting(0.5, "TD3: the limit of that noise.", ge=0)
    exploration: ExplorationConfig = setting(ExplorationConfig(), "Noise on actors' actions.")

    round_steps: int | None = setting(
        None, "PPO: steps between two policies; null is 2048, or 1024 with images.", ge=2, le=2**24
    )
    epochs: int | None = setting(
        None, "PPO: passes over each round; null is 8, or 3 with images.", ge=1, le=1000
    )
    clip: float = setting(0.2, "PPO: ε, the change of probability that is rewarded.", gt=0)
    gae_lambda: float = setting(0.95, "PPO: λ of the advantage estimate.", ge=0, le=1)
    entropy_weight: float | None = setting(
        None, "PPO: the weight of entropy; null is 0.01 for discrete actions, else 0.", ge=0
    )
    value_weight: float = setting(0.5, "PPO: the weight of the critic's squared error.", gt=0)
    max_gradient_norm: float = setting(0.5, "PPO: a longer gradient is shortened to this.", gt=0)

    embedding: EmbeddingConfig = setting(EmbeddingConfig(), "TE-PPO: the latent and its networks.")
    policy_entropy_reward: float = setting(
        0.02, "TE-PPO: a reward gains this × softplus(the policy's entropy).", ge=0
    )
    inference_weight: float = setting(
        0.05, "TE-PPO: a reward loses this × the inference network's cross-entropy.", ge=0
    )
    encoder_entropy_weight: float = setting(
        2e-4, "TE-PPO: the objective gains this × the entropy of a task's latent.", ge=0
    )
    inference_rate: float = setting(1e-3, "TE-PPO: the inference network's learning rate.", gt=0)

    def __post_init__(self) -> None:
        widths = {
            "critic.action_tower": self.critic.action_tower,
            "embedding.encoder": self.embedding.encoder,
            "embedding.inference": self.embedding.inference,
        }
        for key, network in self._networks.items():
            widths[f"{key}.hidden"] = network.hidden or ()
            widths[f"{key}.towers"] = tuple(n for tower in network.towers for n in tower.hidden)
        for key, values in widths.items():
            if min(values, default=1) < 1:
                raise InputError(f"algorithm.{key}: a layer needs a width of at least 1")
        for key in ("actor_rate_spread", "critic_rate_spread"):
            if 1 + (self.heads - 1) * getattr(self, key) <= 0:
                raise InputError(f"algorithm.{key} leaves the last of {self.heads} heads no rate")
        if min(self.exploration.actor_scales, default=-1) < 0:
            raise InputError("algorithm.exploration.actor_scales needs values, each at least 0")
        if self.on_policy and self.heads > 1:
            raise InputError("PPO has no ensemble: leave algorithm.heads at 1, or use --algo sac")
        if self.on_policy and self.task_heads:
            raise InputError("PPO takes no algorithm.task_heads: leave it off, or use --algo sac")
        if self.on_policy and (self.exploration.noise or self.exploration.correlation):
            raise InputError(
                "PPO explores by its own distribution: leave algorithm.exploration.noise unset, "
                "and its correlation"
            )

    @property
    def on_policy(self) -> bool:
        """Whether it learns from rounds of fresh steps, and not from a replay."""
        return self.name in ("ppo", "te-ppo")

    @property
    def embeds_tasks(self) -> bool:
        """Whether the policy reads a learned latent in place of the task's one-hot."""
        return self.name == "te-ppo"

    def minibatches_in(self, steps: int) -> int:
        """The nearest number: they are of one size, so that none is too small to average over."""
        return max(1, round(steps / self.batch_size))

    def fitted(self, spaces: Spaces) -> "AlgorithmConfig":
        """This config with the defaults that follow from the algorithm and the spaces filled in."""
        if spaces.discrete and not self.on_policy:
            raise InputError(
                f"{self.name.upper()} needs continuous actions, and the env's are discrete: "
                "use --algo ppo"
            )
        if self.task_heads and not spaces.tasks:
            raise InputError("algorithm.task_heads needs a multi-task env with its one-hot")
        size = spaces.observation_size
        if self.embeds_tasks:
            _require_embeddable(spaces)
            size += self.embedding.latents - len(spaces.tasks)
        for key, network in self._networks.items():
            if network.towers and spaces.images:
                raise InputError(f"algorithm.{key}.towers cannot slice an observation with images")
            for index, tower in enumerate(network.towers):
                if not tower.inputs(size):
                    raise InputError(
                        f"algorithm.{key}.towers: tower {index} reads none of the "
                        f"observation's {size} values"
                    )
        ddpg, noisy = self.name == "ddpg", self.name in ("td3", "ddpg")
        fitted: AlgorithmConfig = _filled(
            replace(
                self,
                actor=_filled(self.actor, hidden=(128, 128)),
                critic=_filled(self.critic, hidden=(128, 128)),
                exploration=_filled(self.exploration, noise=0.2 if noisy else 0.0),
            ),
            critics=1 if ddpg or self.on_policy else 2,
            actor_delay=1 if ddpg else 2,
            target_noise=0.0 if ddpg else 0.2,
        )
        if self.on_policy:
            fitted = _filled(
                fitted,
                round_steps=1024 if spaces.images else 2048,
                epochs=3 if spaces.images else 8,
                entropy_weight=0.01 if spaces.discrete else 0.0,
            )
        return fitted

    @property
    def _networks(self) -> dict[str, NetworkConfig]:
        return {"actor": self.actor, "critic": self.critic}


def _require_embeddable(spaces: Spaces) -> None:
    if not spaces.tasks:
        raise InputError(
            "te-ppo needs a multi-task env whose observation has the task's one-hot: "
            "list some in env.tasks, with env.one_hot=add, or use --algo ppo"
        )
    if spaces.images or spaces.value_size == len(spaces.tasks):
        raise InputError(
            "te-ppo infers a task from observed values, so it needs some, and takes no images: "
            "use --algo ppo"
        )


def known[Value](value: Value | None) -> Value:
    """A setting that `AlgorithmConfig.fitted` fills."""
    if value is None:
        raise TypeError("this config has open defaults: pass config.fitted(spaces)")
    return value


def _filled(section: Any, **defaults: Any) -> Any:
    return replace(section, **{k: v for k, v in defaults.items() if getattr(section, k) is None})
