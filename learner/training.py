"""Everything that a resumed run gets back, and the ways in which it changes."""

import logging
import math
import sys
import time
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from footfall.core.config import Config
from footfall.core.curriculum import Curriculum
from footfall.core.env_config import EnvConfig
from footfall.core.errors import RunError
from footfall.core.model_file import Model, Origin
from footfall.core.records import Chunk
from footfall.core.reports import Course
from footfall.core.scores import ZooEntry
from footfall.core.spaces import Spaces
from footfall.learner import algorithms, warm_start
from footfall.learner.checkpoints import Checkpoint, Checkpoints, Counters
from footfall.learner.device import choose_device
from footfall.learner.feed import Feed
from footfall.learner.intake import Intake
from footfall.learner.journal import Journal, Tally
from footfall.learner.memory import footprint
from footfall.learner.replaying import Replaying
from footfall.learner.rounds import Rounds

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Saving:
    """A checkpoint on its way to the disk."""

    written: Future[None]
    origin: Origin
    replay_begins: int  # in the journal


class Training:
    def __init__(
        self, config: Config, run: str, spaces: Spaces, run_dir: Path, course: Course | None = None
    ) -> None:
        on_policy = config.algorithm.on_policy
        self.config = config
        self.run = run
        self.spaces = spaces
        self.device = choose_device(config.learner, footprint(config, spaces))
        self.algorithm = algorithms.build(config.algorithm, spaces, self.device, config.seed)
        self.feed: Feed = (Rounds if on_policy else Replaying)(self.algorithm, config)
        self.curriculum = Curriculum.of(config, course)
        self.checkpoints = Checkpoints(run_dir)
        self._journal = (
            Tally(run_dir) if on_policy else Journal(run_dir, config.learner.replay_capacity // 8)
        )
        self.intake = Intake(run, spaces, self._journal, on_policy)
        self.updates = self.episodes = self.policy_lag = self._inherited = 0
        self.seconds = 0.0
        self._note = ""  # for its models' origins
        self.unscored: tuple[str, ...] = ()
        self.newest: Origin | None = None  # the last checkpoint that is on disk
        self.last_number = max(map(int, self.checkpoints.ids()), default=-1)
        self._writer = ThreadPoolExecutor(1, "checkpoints")
        self._saving: _Saving | None = None

        if checkpoint := self.checkpoints.newest_whole():
            self._restore(checkpoint)
        else:
            self._begin()
        self.feed.begin(self.updates)

    @property
    def steps(self) -> int:
        return self._journal.position - self._inherited

    @property
    def env(self) -> EnvConfig:
        """This stage's."""
        if start := self.curriculum.start:
            return self.config.env.starting_at(start.reset_step)
        return self.config.stage_envs[self.curriculum.stage]

    @property
    def last_step(self) -> int | None:
        """The run's steps at which it, or its stage, must end."""
        limits = (self.config.stop.steps, self.curriculum.last_step)
        return min((limit for limit in limits if limit is not None), default=None)

    @property
    def acts_at_random(self) -> bool:
        config = self.config
        has_head_start = not (config.start.warm or config.algorithm.on_policy)
        return has_head_start and self.updates <= config.learner.head_start

    @property
    def expert_noise(self) -> float | None:
        """None unless the env's experts are to take the next steps."""
        start = self.config.start
        return start.expert_noise if start.experts and self.feed.warming_up else None

    @property
    def updates_owed(self) -> int:
        return self.feed.updates_owed

    @property
    def may_start_saving(self) -> bool:
        """Whether there are updates that no checkpoint holds, and none is being written."""
        return not self._saving and (self.newest is None or self.newest.updates != self.updates)

    def take_in(self, messages: Iterable[bytes]) -> None:
        stages = range(self.curriculum.oldest_kept, self.curriculum.stage + 1)
        for chunk in self.intake.accept(messages, stages):
            self.policy_lag = max(0, self.updates - chunk.label.policy_version)
            self._add(chunk, new=True)
        if (last_step := self.last_step) is not None and self.steps >= last_step:
            self.feed.closed = True

    def room(self, simulators: int) -> int:
        """Steps that all actors together may take now."""
        room, last_step = self.feed.room(simulators), self.last_step
        return room if last_step is None else min(room, max(0, last_step - self.steps))

    def update(
        self, seconds: float, most: int = sys.maxsize, is_recalled: Callable[[], bool] = bool
    ) -> None:
        """Make the updates that are owed, up to `most`, for about `seconds`."""
        deadline = time.monotonic() + seconds
        for _ in self.feed.updates(self.updates, most):
            self.updates += 1
            if time.monotonic() >= deadline or is_recalled():
                return

    def losses(self) -> dict[str, float]:
        losses = self.algorithm.losses()
        self._require(all(map(math.isfinite, losses.values())))
        return losses

    def model(self, checkpoint: str = "") -> Model:
        """For a checkpoint, or else for the actors."""
        stage, note = self.curriculum.stage, self._note
        origin = Origin(self.run, checkpoint, stage, self.steps, self.updates, self.seconds, note)
        policy = self.algorithm.averaged_policy() if checkpoint else self.algorithm.policy
        model = Model.of(policy, self.env, origin)
        self._require(all(np.isfinite(array).all() for array in model.weights.values()))
        return model

    def save(self, *, must_be_scored: bool = False) -> None:
        """Write a checkpoint, unless the last one holds the same."""
        self.start_saving(must_be_scored=must_be_scored)
        self.finish_saving()

    def start_saving(self, *, must_be_scored: bool = False) -> None:
        """Copy the state, and have it written while the learner goes on."""
        self.finish_saving()
        now, last = (self.curriculum.stage, self.steps, self.updates), self.newest
        if last is None or (last.stage, last.steps, last.updates) != now:
            id = f"{self.last_number + 1:06d}"
            self.unscored += (id,) * must_be_scored
            self._start_writing(id)
        elif must_be_scored and last.checkpoint not in self.unscored:
            self.unscored += (last.checkpoint,)

    def finish_saving(self, *, wait: bool = True) -> None:
        """Once the checkpoint is on disk, make it the newest. Raises what its writing raised."""
        if (saving := self._saving) and (wait or saving.written.done()):
            self._saving = None
            saving.written.result()
            self.newest = saving.origin
            self.intake.sync()  # no segment is deleted under a sync that is still running
            self._journal.drop_before(saving.replay_begins)

    def advance(self, passed: ZooEntry | None = None) -> None:
        """The next stage keeps the weights. Where its reward may differ, the replay is emptied."""
        self._enter(self.curriculum.stage_after(passed), self.steps)
        self.save()

    def _enter(self, stage: int, steps: int) -> None:
        self.curriculum.advance(steps, stage)
        self.feed.closed = False
        if self.curriculum.oldest_kept == stage:
            self.feed.clear()

    def _add(self, chunk: Chunk, *, new: bool) -> None:
        """`new` chunks are those that the statistics and the limiter have not yet counted."""
        if new:
            values, _ = self.spaces.unpack(chunk.transitions.observation)
            self.algorithm.policy.observe(torch.from_numpy(values))
        self.feed.add(chunk, earns=new and chunk.label.run == self.run)

    def _start_writing(self, id: str) -> None:
        tensors = {name: value.cpu().numpy() for name, value in self.algorithm.state_dict().items()}
        self._require(all(np.isfinite(array).all() for array in tensors.values()))
        counters = Counters(
            position=self._journal.position,
            inherited=self._inherited,
            updates=self.updates,
            owed=self.feed.owed,
            seconds=self.seconds,
            episodes=self.episodes,
            stage=self.curriculum.stage,
            stage_began=self.curriculum.began,
            earlier_stages=self.curriculum.stage - self.curriculum.oldest_kept,
            tasks=dict(self.curriculum.tasks),
            received=dict(self.intake.received),
            unscored=self.unscored,
        )
        model = self.model(id)
        self.intake.sync()  # a checkpoint never counts transitions that are not on disk

        def write() -> None:
            self.checkpoints.write(Checkpoint(id, model, tensors, counters))
            self.checkpoints.prune(self.config.learner.keep_checkpoints, spare=counters.unscored)

        replay_begins = counters.position - len(self.feed)
        self._saving = _Saving(self._writer.submit(write), model.header.origin, replay_begins)
        self.last_number = int(id)

    def _begin(self) -> None:
        start, sources = self.config.start, []
        if start.model:
            model = warm_start.read_model(start.model, self.spaces)
            self.algorithm.start_from(model.policy())
            sources.append(model.header.origin)
        if start.teacher:
            sources.append(warm_start.read_model(start.teacher, self.spaces).header.origin)
        stored = Journal(self._journal.folder.parent).read(self.spaces)
        if self.checkpoints.ids() or any(chunk.label.run == self.run for _, chunk in stored):
            log.warning("no checkpoint is whole: the networks start anew, on the stored replay")
        elif start.replay:
            folder = Path(start.replay).expanduser()
            sources.append(warm_start.copy_replay(folder, self._journal, self.spaces))
        self._note = warm_start.note(start, sources)
        self._reload(Counters())
        self.save(must_be_scored=bool(start.model))

    def _restore(self, checkpoint: Checkpoint) -> None:
        counters = checkpoint.counters
        self.algorithm.load_state_dict(
            {name: torch.tensor(array) for name, array in checkpoint.tensors.items()}
        )
        self.updates, self.seconds = counters.updates, counters.seconds
        self.episodes, self._inherited = counters.episodes, counters.inherited
        self.feed.owed = counters.owed
        self.curriculum.stage, self.curriculum.began = counters.stage, counters.stage_began
        self.curriculum.tasks = dict(counters.tasks)
        self.unscored = tuple(id for id in counters.unscored if self.checkpoints.is_whole(id))
        self.newest = checkpoint.model.header.origin
        self._note = self.newest.note
        self._reload(counters)
        if int(checkpoint.id) < self.last_number:
            self.newest = None  # a later, damaged one may have been scored: its number is spent
        log.info("resumed at %s steps and %s updates", f"{self.steps:,}", f"{self.updates:,}")

    def _reload(self, counters: Counters) -> None:
        """Fill the replay from the journal, which may reach past the checkpoint."""
        received = self.intake.received = dict(counters.received)
        self._journal.position = counters.position
        for position, chunk in self._journal.read(self.spaces):
            label, new = chunk.label, position >= counters.position
            received[label.life] = max(received.get(label.life, 0), label.sequence + 1)
            if new and label.run != self.run:
                self._inherited += len(chunk.transitions)
            if label.stage > self.curriculum.stage:  # that stage's checkpoints are lost
                self._enter(label.stage, position - self._inherited)
            if label.stage >= self.curriculum.oldest_kept:
                self._add(chunk, new=new)

    def _require(self, finite: bool) -> None:
        if not finite:
            raise RunError(
                f"the learner diverged after {self.updates:,} updates: its numbers are no longer "
                "finite. Its checkpoints and the zoo are whole; resume with lower learning rates"
            )
