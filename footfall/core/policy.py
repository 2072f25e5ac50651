"""The model that learner, actors, evaluator and `footfall.load` all use."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from footfall.core.distributions import Distribution, actor_for, normal_log_prob
from footfall.core.embedding import Inference, TaskEncoder
from footfall.core.errors import InputError
from footfall.core.history import HISTORY, OBSERVATION, Past
from footfall.core.latents import HALFWAY, Latent, between, checked_latent
from footfall.core.network import Critic
from footfall.core.recipe import AlgorithmConfig, known
from footfall.core.spaces import Floats, Spaces

REACH = 10.0  # spreads from the mean, within which a value counts in full


class Statistics(nn.Module):
    """The running mean and spread of each feature, and the map that standardises by them."""

    def __init__(self, size: int, raw: int = 0) -> None:
        """The last `raw` features are never shifted or scaled."""
        super().__init__()
        self._mapped = slice(size - raw)
        self.count = nn.Buffer(torch.zeros((), dtype=torch.float64))
        self.mean = nn.Buffer(torch.zeros(size, dtype=torch.float64))
        self.variance = nn.Buffer(torch.ones(size, dtype=torch.float64))
        self.fourth_moment = nn.Buffer(torch.zeros(size, dtype=torch.float64))
        # The same in the networks' precision, ready to apply.
        self.shift = nn.Buffer(torch.zeros(size))
        self.scale = nn.Buffer(torch.ones(size))

    @property
    def spread(self) -> Tensor:
        """σ, widened by √(kurtosis ÷ 3) for a feature with heavier tails than a Gaussian's.

        By σ alone, a rare event such as a contact would outshout every other feature.
        """
        variance = self.variance.maximum(self.fourth_moment / (3 * self.variance + 1e-300))
        std = variance.sqrt()
        # A feature that varies no more than float32 rounds it is constant. It keeps its own units,
        # so that it is not amplified when it does move.
        return torch.where(std <= 1e-6 * self.mean.abs() + 1e-8, 1.0, std)

    def add(self, values: Tensor) -> None:
        """Merge [n, size] values into the statistics."""
        values = self._within_reach(values.to(self.mean))
        self.count.add_(len(values))
        share = len(values) / self.count
        mean = values.mean(0)
        variance = (values - mean).square_().mean(0)
        self.variance.lerp_(variance + (1 - share) * (mean - self.mean).square(), share)
        self.mean.lerp_(mean, share)
        self.fourth_moment.lerp_((values - self.mean).square_().square_().mean(0), share)
        self._refresh()

    def fix(self, mean: Tensor, variance: Tensor) -> None:
        """Take these statistics for good: weights that were trained with them depend on them."""
        self.count.fill_(1e30)  # so many that later values weigh nothing
        self.mean.copy_(mean)
        self.variance.copy_(variance)
        self.fourth_moment.zero_()
        self.variance.copy_(self.spread.square())  # a constant feature keeps its units too
        self._refresh()

    def _within_reach(self, values: Tensor) -> Tensor:
        """One absurd value must not flatten its feature for good. Real ones widen the reach."""
        centre, spread = self.mean, self.spread
        if not self.count:
            low, centre, high = values.quantile(values.new_tensor([0.05, 0.5, 0.95]), dim=0)
            spread = torch.where(high > low, high - low, spread)
        return values.clamp(centre - REACH * spread, centre + REACH * spread)

    def _refresh(self) -> None:
        mapped = self._mapped
        self.shift[mapped].copy_(self.mean[mapped])
        self.scale[mapped].copy_(1 / self.spread[mapped])


class Policy(nn.Module):
    """Observation statistics, the actor, and an ensemble's critics or an embedding's inference."""

    def __init__(self, spaces: Spaces, config: AlgorithmConfig) -> None:
        super().__init__()
        self.spaces = spaces
        self.config = config = config.fitted(spaces)
        self.statistics = Statistics(spaces.value_size, raw=len(spaces.tasks))
        self.actor = actor_for(spaces, config)
        self.critic = Critic(spaces, config) if config.heads > 1 else None
        self.inference = Inference(spaces, config.embedding) if config.embeds_tasks else None
        self._past: Past | None = None  # of the episode that `act` is in

    @property
    def task_encoder(self) -> TaskEncoder | None:
        return self.actor.task_encoder if isinstance(self.actor, Distribution) else None

    def move_to(self, device: torch.device) -> Self:
        """The running sums stay on the host, where adding a chunk costs a GPU no time."""
        for name, tensor in self.to(device).statistics.named_buffers():
            if name not in ("shift", "scale"):
                setattr(self.statistics, name, tensor.cpu())
        return self

    def observe(self, values: Tensor) -> None:
        """Count raw observations without their pixels, [n, value_size], into the statistics."""
        if self.config.normalise_observations and values.numel():
            if mirror := self.spaces.mirror:
                values = torch.cat([values, mirror.observation(values)])
            self.statistics.add(values)

    def normalise(self, observations: Tensor) -> Tensor:
        """Raw observations, [..., observation], as the networks read them."""
        if not self.spaces.images:
            return self.standardise(observations)
        size = self.spaces.value_size
        values, pixels = observations[..., :size], observations[..., size:]
        return self.with_pixels(self.standardise(values), pixels)

    def with_pixels(self, standard: Tensor, pixels: Tensor) -> Tensor:
        """Standardised values, followed by any pixels, which are only scaled to [0, 1]."""
        if not self.spaces.images:
            return standard
        scaled = pixels.to(standard.dtype, copy=True).div_(255)  # one copy, where `/` makes two
        return torch.cat([standard, scaled], -1) if self.spaces.value_size else scaled

    def standardise(self, observations: Tensor) -> Tensor:
        """The part of raw observations that comes before their pixels, [..., value_size]."""
        if not self.config.normalise_observations:
            return observations
        statistics, limit = self.statistics, self.config.observation_clip
        standard = (observations - statistics.shift).mul_(statistics.scale)
        return standard if limit is None else standard.clamp_(-limit, limit)

    def tensor(self, array: Floats) -> Tensor:
        """A copy on the networks' device and in their dtype."""
        like = self.statistics.shift
        return torch.tensor(array, dtype=like.dtype, device=like.device)

    def read(self, observations: Floats, latent_noise: Floats | None = None) -> Tensor:
        """Raw observations in an array, as the actor reads them."""
        noise = None if latent_noise is None else self.tensor(latent_noise)
        return self._embed(self.normalise(self.tensor(observations)), noise)

    def forward(self, observations: Tensor) -> Tensor:
        """Raw flat observations, [n, observation] → the best actions, [n, action].

        They are in [-1, 1], or the indices of discrete choices, in the observations' dtype.
        """
        inputs = self._embed(self.normalise(observations))
        return self._elect(inputs, self.actor(inputs))

    @torch.inference_mode()
    def decide(self, observations: Floats) -> Floats:
        """`forward`, on arrays."""
        return self.forward(self.tensor(observations)).to("cpu", torch.float32).numpy()

    @torch.inference_mode()
    def sample(
        self,
        observations: Floats,
        rngs: Sequence[np.random.Generator],
        latent_noise: Floats | None = None,
    ) -> Floats:
        """Like `decide`, but each row's action is drawn, with that row's generator.

        An actor without a distribution gets Gaussian noise of σ = `exploration.noise`.
        """
        actor, inputs = self.actor, self.read(observations, latent_noise)
        noise = self.tensor(np.concatenate([actor.noise(rng, 1) for rng in rngs]))
        if actor.stochastic:
            actions = self._elect(inputs, actor.sample(inputs, noise))
        else:
            sigma = known(self.config.exploration.noise)
            actions = self._elect(inputs, actor(inputs)) + sigma * noise
        if not self.spaces.discrete:
            actions = actions.clamp(-1, 1)
        return actions.to("cpu", torch.float32).numpy()

    def act(self, observation: Any) -> Any:
        """The env's own observation → the best action, in the env's own units.

        A model with `env.history` remembers each call until `reset`. It keeps nothing of an
        observation that brings its history along.
        """
        spaces = self.spaces
        if spaces.remembered and not (isinstance(observation, Mapping) and HISTORY in observation):
            flat = spaces.without_history.flatten(observation)
            self._past = self._past or Past(spaces.fields[0].shape, spaces.remembered, flat)
            action = self.act({HISTORY: self._past.rows, OBSERVATION: observation})
            self._past.add(flat, action)
            return action
        return spaces.action_at(spaces.to_env(self.decide(spaces.flatten(observation)[None])), 0)

    def reset(self) -> None:
        """Call this before each episode's first `act`. Only a model with `env.history` needs it."""
        self._past = None

    @property
    def latents(self) -> dict[str, Latent]:
        """Each task's, by name. Only a task-embedding model has any."""
        if (encoder := self.task_encoder) is None:
            return {}
        tasks = self.spaces.tasks
        means, log_stds = encoder.gaussian(self.tensor(np.eye(len(tasks), dtype=np.float32)))
        rows = zip(tasks, means.tolist(), log_stds.exp().tolist(), strict=True)
        return {task: Latent(tuple(mean), tuple(std)) for task, mean, std in rows}

    def at(self, latent: ArrayLike) -> Self:
        """A copy that acts at this latent, whichever task an observation names."""
        values, copy = checked_latent(latent, self.config), deepcopy(self)
        known(copy.task_encoder).fixed = torch.tensor(values, dtype=torch.float64)
        return copy

    def between(self, first: str, second: str, share: float = HALFWAY) -> Self:
        """`at` the latent that is `share` of the way from one task's mean to another's."""
        return self.at(between(self.latents, first, second, share))

    @torch.inference_mode()
    def infer(self, observations: Sequence[Any]) -> str:
        """The task whose mean latent is likeliest, by an episode's observations so far."""
        if self.inference is None or not len(observations):
            raise InputError("`infer` needs a te-ppo model, and at least one observation")
        rows = np.arange(-self.config.embedding.window, 0).clip(min=-len(observations))
        window = np.stack([self.spaces.flatten(observations[row]) for row in rows.tolist()])
        mean, log_std = self.inference(self.normalise(self.tensor(window[None])))
        means = mean.new_tensor([latent.mean for latent in self.latents.values()])
        return self.spaces.tasks[int(normal_log_prob(means, mean, log_std).argmax())]

    def _embed(self, inputs: Tensor, noise: Tensor | None = None) -> Tensor:
        encoder = self.task_encoder
        return inputs if encoder is None else encoder.forward(inputs, noise)

    def _elect(self, inputs: Tensor, proposals: Tensor) -> Tensor:
        """The heads' proposals, [heads, n, action] → the one that wins each row, [n, action]."""
        if self.critic is None:
            return proposals[0]
        heads, n, size = proposals.shape
        q = self.critic(inputs.repeat(heads, 1), proposals.view(1, heads * n, size))
        winners = vote(q.view(-1, heads, n))
        return proposals.gather(0, winners.view(1, n, 1).expand(1, n, size))[0]


def vote(scores: Tensor) -> Tensor:
    """Scores, [critics, proposals, n] → the index of each winning proposal, [n].

    Each critic's scores are standardised, so that neither their offset nor their range adds to
    its say.
    """
    centred = scores - scores.mean(1, keepdim=True)
    totals = nn.functional.normalize(centred, dim=1).sum(0)
    # Two heads tie whenever their critics split evenly. The first wins, and not a rounding error.
    order = torch.arange(totals.shape[0], dtype=totals.dtype, device=totals.device)
    return (totals - order[:, None] * 1e-6).argmax(0)
