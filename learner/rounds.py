"""The on-policy feed: actors fill a round, and pause while it is learned from and thrown away."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count

import numpy as np
import torch
from torch import Tensor

from footfall.core.config import Config
from footfall.core.latents import latent_noise
from footfall.core.recipe import known
from footfall.core.records import Chunk, Transitions
from footfall.core.spaces import Floats, Packed
from footfall.learner.algorithms import Algorithm
from footfall.learner.algorithms.by_task import ByTask
from footfall.learner.algorithms.ppo import PPO, Minibatch
from footfall.learner.algorithms.te_ppo import TaskEmbeddingPPO, WindowedMinibatch
from footfall.learner.limiter import LEAST_HORIZON
from footfall.learner.returns import advantages
from footfall.learner.windows import Windows


class Rounds:
    """Implements `Feed`.

    A round is full at a count of steps, whoever took them, so it waits for no one actor. Steps that
    arrive after that open the next round: their log-probabilities say which policy took them.
    """

    warming_up = False

    def __init__(self, algorithm: Algorithm, config: Config) -> None:
        assert isinstance(algorithm, PPO)
        self._ppo = algorithm
        self._recipe = recipe = algorithm.config
        self.capacity = known(recipe.round_steps)
        self.ratio = known(recipe.epochs) / recipe.batch_size
        self.owed = 0.0  # stays so, for no round outlives the process
        self._critic_only = known(config.start.warmup_updates) if config.start.model else 0
        self._windows = Windows(recipe.embedding.window)
        self._chunks: list[Chunk] = []
        self._steps = 0  # in those
        self.closed = False
        self._minibatches: Iterator[Minibatch] = iter(())
        self._learning = self._left = 0  # the steps of the latest round, and its updates to come

    def __len__(self) -> int:
        return self._steps + (self._learning if self._left else 0)

    @property
    def updates_owed(self) -> int:
        least = self.capacity
        if self.closed:  # a few last steps are too noisy to learn from, unless they are all
            least = max(2, min(least, self._recipe.batch_size if self._learning else 0))
        return self._left or (self._updates_for(self._steps) if self._steps >= least else 0)

    def room(self, simulators: int) -> int:
        """Also lengthens the round where each simulator would get only a step or two."""
        self.capacity = max(known(self._recipe.round_steps), LEAST_HORIZON * simulators)
        return 0 if self.updates_owed else self.capacity - self._steps

    def begin(self, updates: int) -> None:
        """All that outlasts a round is the algorithm's."""

    def add(self, chunk: Chunk, *, earns: bool) -> None:
        self._chunks.append(chunk)
        self._steps += len(chunk.transitions)

    def clear(self) -> None:
        self._chunks, self._minibatches = [], iter(())
        self._steps = self._learning = self._left = 0

    def updates(self, done: int, most: int) -> Iterator[None]:
        for number in range(done, done + most):
            if not self._left:
                if not self.updates_owed:
                    return
                self._learning, self._left = self._steps, self.updates_owed
                self._minibatches = iter(())  # frees the last round before the next is copied
                self._minibatches = self._epochs(*_joined(self._chunks), *self._embedding())
                self._chunks, self._steps = [], 0
            self._ppo.update(next(self._minibatches), train_actor=number >= self._critic_only)
            self._left -= 1
            yield

    def _updates_for(self, steps: int) -> int:
        return known(self._recipe.epochs) * self._recipe.minibatches_in(steps)

    def _embedding(self) -> tuple[Floats, Tensor] | tuple[None, None]:
        """With a task embedding, the noise in each step's latent, and its normalised window."""
        if not self._recipe.embeds_tasks:
            return None, None
        ppo = self._ppo
        noise = [
            known(latent_noise(self._recipe, chunk.label.life, chunk.transitions.episode))
            for chunk in self._chunks
        ]
        windows = ppo.tensor(self._windows.of_round(self._chunks))
        return np.concatenate(noise), ppo.policy.standardise(windows)

    def _epochs(
        self, steps: Transitions, log_prob: Floats, noise: Floats | None, windows: Tensor | None
    ) -> Iterator[Minibatch]:
        ppo, recipe = self._ppo, self._recipe
        observations = _Observations(steps.observation, ppo, noise)
        value = observations.values()
        next_value = _Observations(steps.next_observation, ppo, noise).values()
        reward = ppo.scale_reward(ppo.tensor(steps.reward), observations.tasks)
        if isinstance(ppo, TaskEmbeddingPPO):
            action = ppo.tensor(steps.action)
            for rows in observations.batches():
                reward[rows] += ppo.bonus(observations[rows], action[rows], known(windows)[rows])
        scaled = replace(steps, reward=reward.numpy(force=True))
        advantage = advantages(scaled, value, next_value, recipe.discount, recipe.gae_lambda)
        standard = (advantage - advantage.mean()) / (advantage.std(ddof=1) + 1e-8)
        columns = [ppo.tensor(x) for x in (steps.action, log_prob, standard, value + advantage)]
        kind: type[Minibatch] = Minibatch
        if windows is not None:
            kind, columns = WindowedMinibatch, [*columns, windows]
        for _ in range(known(recipe.epochs)):
            order = torch.randperm(len(steps), generator=ppo.generator, device=ppo.device)
            for rows in order.tensor_split(recipe.minibatches_in(len(steps))):
                yield kind(observations[rows], *(column[rows] for column in columns))


class _Observations:
    """A round's observations on the device. Pixels stay bytes until a minibatch reads them."""

    def __init__(self, packed: Packed, ppo: PPO, noise: Floats | None) -> None:
        """A task embedding's `noise` follows the values."""
        values, pixels = ppo.policy.spaces.unpack(packed)
        self._values, self._pixels = ppo.policy.standardise(ppo.tensor(values)), ppo.tensor(pixels)
        if noise is not None:
            self._values = torch.cat([self._values, ppo.tensor(noise)], 1)
        self._ppo = ppo
        self.tasks = ByTask(self._values, ppo.policy.spaces)

    def __getitem__(self, rows: Tensor) -> Tensor:
        values, pixels = self._values.index_select(0, rows), self._pixels.index_select(0, rows)
        return self._ppo.policy.with_pixels(values, pixels)

    def batches(self) -> tuple[Tensor, ...]:
        every = torch.arange(len(self._values), device=self._ppo.device)
        return torch.split(every, self._ppo.config.batch_size)

    def values(self) -> Floats:
        """The critic's estimate for each."""
        return torch.cat([self._ppo.value(self[rows]) for rows in self.batches()]).numpy(force=True)


def _joined(chunks: list[Chunk]) -> tuple[Transitions, Floats]:
    """Their steps and log-probabilities. No episode number spans two actors, or a missing chunk."""
    unbroken: dict[tuple[str, int], dict[int, int]] = {}  # by the life and sequence that goes on
    numbers, parts = count(), []
    for chunk in chunks:
        life, sequence, steps = chunk.label.life, chunk.label.sequence, chunk.transitions
        known_as = unbroken[life, sequence + 1] = unbroken.pop((life, sequence), {})
        episodes = [known_as.setdefault(each, next(numbers)) for each in steps.episode.tolist()]
        parts.append(replace(steps, episode=np.array(episodes)))
    return Transitions.join(parts), np.concatenate([known(chunk.log_prob) for chunk in chunks])
