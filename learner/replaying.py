"""The off-policy feed: batches drawn from a replay, at a fixed ratio of updates to steps."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch

from footfall.core.config import Config
from footfall.core.policy import Policy
from footfall.core.recipe import known
from footfall.core.records import Chunk
from footfall.learner import warm_start
from footfall.learner.algorithms import Algorithm, Batch
from footfall.learner.algorithms.capture import Captured
from footfall.learner.algorithms.off_policy import OffPolicy
from footfall.learner.limiter import Limiter
from footfall.learner.replay import Replay

SAMPLE_BYTES = 2**20  # batches are drawn together, as many as stay in a CPU's cache
MOST_BATCHES = 32  # in one draw


class Replaying:
    """Implements `Feed`."""

    closed = False  # changes nothing: each step has earned its updates already

    def __init__(self, algorithm: Algorithm, config: Config) -> None:
        assert isinstance(algorithm, OffPolicy)
        learner, recipe, device = config.learner, config.algorithm, algorithm.device
        self.capacity = learner.replay_capacity
        self.ratio = known(learner.updates_per_step)
        self._spaces = algorithm.policy.spaces
        self.replay = Replay(self.capacity, self._spaces, recipe.n_step, recipe.discount, device)
        self.limiter = Limiter(self.ratio, known(learner.warmup_steps))
        self._algorithm = algorithm
        self._config = config
        captured = learner.cuda_graph and device.type == "cuda"
        self._update = (Captured(algorithm) if captured else algorithm).update
        self._teacher: Policy | None = None
        self._generator = torch.Generator(device)

    def __len__(self) -> int:
        return len(self.replay)

    @property
    def owed(self) -> float:
        return self.limiter.owed

    @owed.setter
    def owed(self, updates: float) -> None:
        self.limiter.owed = updates

    @property
    def warming_up(self) -> bool:
        return len(self) < self.limiter.warmup

    @property
    def updates_owed(self) -> int:
        return self.limiter.updates(len(self))

    def room(self, simulators: int) -> int:
        return self.limiter.room(len(self), simulators)

    def begin(self, updates: int) -> None:
        start = self._config.start
        if start.teacher and updates < known(start.warmup_updates):
            self._teacher = warm_start.read_model(start.teacher, self._spaces).policy()
        seed = np.random.SeedSequence([self._config.seed, updates]).generate_state(1)[0]
        self._generator.manual_seed(int(seed))

    def add(self, chunk: Chunk, *, earns: bool) -> None:
        if earns:
            self.limiter.earn(len(chunk.transitions), len(self))
        self.replay.add(chunk.label.life, chunk.label.sequence, chunk.transitions)

    def clear(self) -> None:
        self.replay.clear()
        self.limiter.owed = 0

    def updates(self, done: int, most: int) -> Iterator[None]:
        config, algorithm, last = self._config, self._algorithm, done + most
        device, size = algorithm.device, config.algorithm.batch_size
        cached = max(1, SAMPLE_BYTES // (4 * size * sum(self._spaces.transition_columns)))
        together = min(cached, MOST_BATCHES) if device.type == "cpu" else MOST_BATCHES
        if self._spaces.images:
            together = 1  # the memory that is kept for batches would not hold more
        critic_only = (
            known(config.start.warmup_updates) if config.start.warm else config.learner.head_start
        )
        while count := min(self.updates_owed, together, last - done):
            raw = self.replay.sample(count, size, self._generator, config.algorithm.recency)
            if mirror := self._spaces.mirror:
                half = slice(size // 2)  # of each batch, whose rows are in no order
                raw.action[:, half] = mirror.action(raw.action[:, half])
                for values in raw.observation, raw.next_observation:
                    values[:, half] = mirror.observation(values[:, half])
            drawn = replace(
                raw,
                observation=algorithm.policy.normalise(raw.observation),
                next_observation=algorithm.policy.normalise(raw.next_observation),
            )
            for index, fields in enumerate(zip(*vars(drawn).values(), strict=True)):
                batch = Batch(*fields)
                self._update(batch, train_actor=done >= critic_only)
                if self._teacher and done < critic_only:
                    actions = self._teacher.decide(raw.observation[index].cpu().numpy())
                    algorithm.imitate(batch.observation, torch.from_numpy(actions).to(device))
                elif config.start.experts and len(self) < self.capacity:
                    self._imitate_experts(alone=done < critic_only)
                done += 1
                self.limiter.owed -= 1
                yield
            if device.type == "cuda":  # or the host would queue work far past the deadline
                torch.cuda.synchronize(device)

    def _imitate_experts(self, *, alone: bool) -> None:
        """Their steps are the replay's oldest. Beside reward, they get a step for each of its."""
        algorithm = self._algorithm
        if alone or algorithm.actor_is_due:
            size, oldest = algorithm.config.batch_size, self.limiter.warmup
            raw = self.replay.sample(1, size, self._generator, oldest=oldest)
            observation = algorithm.policy.normalise(raw.observation[0])
            algorithm.imitate(observation, raw.action[0], alone)
