"""The model that learner, actors, evaluator and `footfall.load` all use."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from footfall.core.distributions import actor_for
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
    """Observation statistics, the actor, and for an ensemble the critics that vote."""

    def __init__(self, spaces: Spaces, config: AlgorithmConfig) -> None:
        super().__init__()
        self.spaces = spaces
        self.config = config = config.fitted(spaces)
        self.statistics = Statistics(spaces.value_size, raw=len(spaces.tasks))
        self.actor = actor_for(spaces, config)
        self.critic = Critic(spaces, config) if config.heads > 1 else None

    def move_to(self, device: torch.device) -> Self:
        """The running sums stay on the host, where adding a chunk costs a GPU no time."""
        for name, tensor in self.to(device).statistics.named_buffers():
            if name not in ("shift", "scale"):
                setattr(self.statistics, name, tensor.cpu())
        return self

    def observe(self, values: Tensor) -> None:
        """Count raw observations without their pixels, [n, value_size], into the statistics."""
        if self.config.normalise_observations and values.numel():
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

    def read(self, observations: Floats) -> Tensor:
        """Raw observations in an array, as the networks read them."""
        return self.normalise(self.tensor(observations))

    def forward(self, observations: Tensor) -> Tensor:
        """Raw flat observations, [n, observation] → the best actions, [n, action].

        They are in [-1, 1], or the indices of discrete choices, in the observations' dtype.
        """
        inputs = self.normalise(observations)
        return self._elect(inputs, self.actor(inputs))

    @torch.inference_mode()
    def decide(self, observations: Floats) -> Floats:
        """`forward`, on arrays."""
        return self.forward(self.tensor(observations)).to("cpu", torch.float32).numpy()

    @torch.inference_mode()
    def sample(self, observations: Floats, rngs: Sequence[np.random.Generator]) -> Floats:
        """Like `decide`, but each row's action is drawn, with that row's generator.

        An actor without a distribution gets Gaussian noise of σ = `exploration.noise`.
        """
        actor, inputs = self.actor, self.read(observations)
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
        """The env's own observation → the best action, in the env's own units."""
        spaces = self.spaces
        return spaces.action_at(spaces.to_env(self.decide(spaces.flatten(observation)[None])), 0)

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
