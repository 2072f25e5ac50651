"""The replay: a ring of n-step transitions in one tensor on the learner's device."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from footfall.core.records import Transitions
from footfall.core.spaces import Spaces
from footfall.learner.algorithms.batch import Batch
from footfall.learner.returns import n_step_returns
from footfall.learner.task_index import TaskIndex


@dataclass(frozen=True)
class _Tail:
    """An actor's latest steps, whose returns its next chunk will lengthen."""

    sequence: int
    positions: NDArray[np.int64]
    transitions: Transitions


class Replay:
    def __init__(
        self, capacity: int, spaces: Spaces, n_step: int, gamma: float, device: torch.device
    ) -> None:
        self.capacity = capacity
        self._n_step = n_step
        self._gamma = gamma
        self._spaces = spaces
        self._columns = spaces.transition_columns
        self._rows = torch.empty(capacity, sum(self._columns), device=device)
        self.clear()

    def __len__(self) -> int:
        return min(self._added, self.capacity)

    def clear(self) -> None:
        self._added = 0
        self._tails: dict[str, _Tail] = {}
        self._by_task = TaskIndex(len(self._spaces.tasks)) if self._spaces.tasks else None

    def add(self, life: str, sequence: int, chunk: Transitions) -> None:
        """Every step can be sampled at once; the last few are rewritten when their sequel comes."""
        positions = np.arange(self._added, self._added + len(chunk))
        lap = self._added // self.capacity
        self._added += len(chunk)
        oldest = self._added - self.capacity
        unpack = self._spaces.unpack
        if self._by_task:
            one_hot = unpack(chunk.observation)[0][:, self._spaces.task_columns]
            self._by_task.add(positions, one_hot.argmax(1), oldest)
        steps = chunk
        tail = self._tails.pop(life, None)
        if tail and tail.sequence + 1 == sequence:
            steps = Transitions.join([tail.transitions, chunk])
            positions = np.concatenate([tail.positions, positions])

        returns = n_step_returns(steps, self._n_step, self._gamma)
        columns: list[NDArray[Any]] = [*unpack(steps.observation), steps.action]
        columns += [returns.reward[:, None]]
        columns += [*unpack(steps.next_observation[returns.last]), returns.discount[:, None]]
        gone = int(np.searchsorted(positions, oldest))  # positions rise
        rows = torch.from_numpy(np.concatenate(columns, axis=1)[gone:])
        index = torch.from_numpy(positions[gone:] % self.capacity)
        self._rows.index_copy_(0, index.to(self._rows.device), rows.to(self._rows.device))

        goes_on = returns.last >= len(steps) - len(chunk)  # its episode is in this chunk
        short = np.flatnonzero((returns.horizon < self._n_step) & (returns.discount > 0) & goes_on)
        if len(short):
            self._tails[life] = _Tail(sequence, positions[short], steps[short])
        if self._added // self.capacity > lap:  # forget the actors that are long gone
            self._tails = {k: v for k, v in self._tails.items() if v.positions[-1] >= oldest}

    def sample(
        self,
        batches: int,
        size: int,
        generator: torch.Generator,
        recency: float = 1,
        oldest: int | None = None,
    ) -> Batch:
        """Draws with raw observations. Each field is [batches, size, ...].

        A draw's age is u^recency of the replay, for a uniform u. In a multi-task env each batch
        holds as many steps of each task, and that age is among the task's own. With `oldest`, only
        that many steps are drawn from.
        """
        held = min(len(self), oldest or self.capacity)
        end = self._added - len(self) + held
        u = torch.rand(
            batches * size, generator=generator, dtype=torch.float64, device=self._rows.device
        )
        if self._by_task:
            drawn = self._by_task.draw((u**recency).numpy(force=True), end)
            positions = torch.from_numpy(drawn).to(u.device)
        else:
            positions = end - 1 - (u**recency * held).long()
        rows = self._rows.index_select(0, positions % self.capacity).view(batches, size, -1)
        observation, action, reward, next_observation, discount = torch.split(
            rows, self._columns, 2
        )
        return Batch(
            observation=observation,
            action=action.contiguous(),
            reward=reward[..., 0].contiguous(),
            next_observation=next_observation,
            discount=discount[..., 0].contiguous(),
        )
