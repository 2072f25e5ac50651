"""How an actor departs from its policy's best action."""

import numpy as np
import torch
from numpy.typing import ArrayLike

from footfall.core.distributions import Distribution
from footfall.core.latents import latent_noise
from footfall.core.policy import Policy
from footfall.core.recipe import known
from footfall.core.spaces import Floats


class Correlated:
    """Turns white noise ε into x = ρ x' + √(1 − ρ²) ε, where x' is that env's last.

    Each x is still a standard normal, so a policy's spread and SAC's entropy keep their meaning.
    """

    def __init__(self, envs: int, correlation: float) -> None:
        self._correlation = correlation
        self._kept = np.zeros((envs, 1), np.float32)  # ρ, or 0 on an episode's first step
        self._last: Floats = np.zeros((), np.float32)

    def restart(self, env: int) -> None:
        self._kept[env] = 0

    def __call__(self, white: Floats) -> Floats:
        if not self._correlation:
            return white
        self._last = self._kept * self._last + np.sqrt(1 - self._kept**2) * white
        self._kept.fill(self._correlation)
        return self._last


class Explorer:
    """Chooses training actions for one actor's envs, from the policy's current weights."""

    def __init__(self, policy: Policy, envs: int, seed: int, actor: int, life: str = "") -> None:
        self.episodes = 0  # of the whole run; the owner keeps it up to date
        self._policy = policy
        self._life = life
        self._config = config = policy.config.exploration
        self._noise = known(config.noise) * config.actor_scales[actor % len(config.actor_scales)]
        self._random = np.random.default_rng([seed, actor])
        self._envs = np.arange(envs)
        self._heads = self._random.integers(policy.config.heads, size=envs)
        self._decisions = np.zeros(envs, np.int64)
        self._latent_noise = latent_noise(policy.config, life, [0] * envs)
        self._sampling, self._added = (Correlated(envs, config.correlation) for _ in range(2))

    def begin_episode(self, env: int, episode: int = 0) -> None:
        """Draw the head or the latent for this episode of `env`, and restart its noise schedule."""
        if self._latent_noise is not None:
            self._latent_noise[env] = latent_noise(self._policy.config, self._life, [episode])
        self._heads[env] = self._random.integers(self._policy.config.heads)
        self._decisions[env] = 0
        self._sampling.restart(env)
        self._added.restart(env)

    @torch.inference_mode()
    def decide(self, observations: Floats) -> Floats:
        """One decision for every env: raw [envs, observation] → [envs, action]."""
        actor, inputs = self._policy.actor, self._policy.read(observations, self._latent_noise)
        if actor.stochastic:
            drawn = self._sampling(actor.noise(self._random, len(inputs)))
            noise = torch.from_numpy(drawn).to(inputs.device)
            actions = self._of_each_head(actor.sample(inputs, noise))
        else:
            actions = self._of_each_head(actor(inputs))
        if self._noise:
            self._decisions += 1
            actions = (actions + self._sigma()[:, None] * self._normal(actions)).clip(-1, 1)
        return np.asarray(actions, np.float32)

    @torch.inference_mode()
    def log_probs(
        self, observations: Floats, actions: Floats, episodes: ArrayLike = ()
    ) -> Floats | None:
        """How likely `decide` was to take these actions, [n], for an algorithm that asks.

        A task embedding needs each row's episode, as `begin_episode` was told it.
        """
        policy = self._policy
        if not isinstance(actor := policy.actor, Distribution):
            return None
        noise = latent_noise(policy.config, self._life, episodes)
        features = actor.encoder.encode(policy.read(observations, noise))
        return actor.assess(features, policy.tensor(actions))[0].numpy(force=True)

    def _of_each_head(self, proposals: torch.Tensor) -> Floats:
        chosen: Floats = proposals.numpy(force=True)[self._heads, self._envs]
        return chosen

    def _normal(self, like: Floats) -> Floats:
        return self._added(self._random.standard_normal(like.shape, np.float32))

    def _sigma(self) -> Floats:
        config = self._config
        k, since_noisy = np.divmod(self._decisions, config.every)
        decay = config.episode_decay**self.episodes * config.decision_decay ** (k - 1)
        return np.where(since_noisy == 0, self._noise * decay, 0).astype(np.float32)
