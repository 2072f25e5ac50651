"""Everything that a resumed run gets back, and the ways in which it changes."""

import logging
import math
import sys
import time
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from footfall.core.config import Config
from footfall.core.curriculum import Curriculum
from footfall.core.errors import RunError
from footfall.core.model_file import Model, Origin
from footfall.core.records import Chunk
from footfall.core.spaces import Spaces
from footfall.learner import algorithms, warm_start
from footfall.learner.algorithms.batch import Batch
from footfall.learner.algorithms.capture import Captured
from footfall.learner.checkpoints import Checkpoint, Checkpoints, Counters
from footfall.learner.device import choose_device
from footfall.learner.intake import Intake
from footfall.learner.journal import Journal
from footfall.learner.limiter import Limiter
from footfall.learner.replay import Replay

log = logging.getLogger(__name__)

SAMPLE_BYTES = 2**20  # batches are drawn together, as many as stay in a CPU's cache
MOST_BATCHES = 32  # in one draw


@dataclass(frozen=True)
class _Saving:
    """A checkpoint on its way to the disk."""

    written: Future[None]
    origin: Origin
    replay_begins: int  # in the journal


class Training:
    def __init__(self, config: Config, run: str, spaces: Spaces, run_dir: Path) -> None:
        learner, recipe = config.learner, config.algorithm
        assert learner.updates_per_step
        assert learner.warmup_steps
        self.config = config
        self.run = run
        self.spaces = spaces
        self.device = choose_device(learner, spaces)
        self.algorithm = algorithms.build(recipe, spaces, self.device, config.seed)
        captured = learner.cuda_graph and self.device.type == "cuda"
        self._update = (Captured(self.algorithm) if captured else self.algorithm).update
        self.replay = Replay(
            learner.replay_capacity, spaces, recipe.n_step, recipe.discount, self.device
        )
        self.limiter = Limiter(learner.updates_per_step, learner.warmup_steps)
        self.curriculum = Curriculum(config.stages)
        self.checkpoints = Checkpoints(run_dir)
        self._journal = Journal(run_dir, segment_rows=learner.replay_capacity // 8)
        self.intake = Intake(run, spaces, self._journal)
        self.updates = self.episodes = self.policy_lag = self._inherited = 0
        self.seconds = 0.0
        self.unscored: tuple[str, ...] = ()
        self.newest: Origin | None = None  # the last checkpoint that is on disk
        self.last_number = max(map(int, self.checkpoints.ids()), default=-1)
        self._writer = ThreadPoolExecutor(1, "checkpoints")
        self._saving: _Saving | None = None

        if checkpoint := self.checkpoints.newest_whole():
            self._restore(checkpoint)
        else:
            self._begin()
        self._teacher = None
        if config.start.teacher and self.updates < config.start.warmup_updates:
            self._teacher = warm_start.read_model(config.start.teacher, spaces).policy()
        seed = np.random.SeedSequence([config.seed, self.updates]).generate_state(1)[0]
        self._generator = torch.Generator(self.device).manual_seed(int(seed))

    @property
    def steps(self) -> int:
        return self._journal.position - self._inherited

    @property
    def warm_started(self) -> bool:
        return bool(self.config.start.model or self.config.start.teacher)

    @property
    def acts_at_random(self) -> bool:
        return not self.warm_started and self.updates <= self._critic_only_updates

    @property
    def _critic_only_updates(self) -> int:
        config = self.config
        return config.start.warmup_updates if self.warm_started else config.learner.head_start

    @property
    def updates_owed(self) -> int:
        return self.limiter.updates(len(self.replay))

    @property
    def may_start_saving(self) -> bool:
        """Whether there are updates that no checkpoint holds, and none is being written."""
        return not self._saving and (self.newest is None or self.newest.updates != self.updates)

    def take_in(self, messages: Iterable[bytes]) -> None:
        for chunk in self.intake.accept(messages, self.curriculum.stage):
            self.policy_lag = max(0, self.updates - chunk.label.policy_version)
            self._add(chunk, new=True)

    def update(self, seconds: float, most: int = sys.maxsize) -> None:
        """Make the updates that are owed, up to `most`, for about `seconds`."""
        deadline, last = time.monotonic() + seconds, self.updates + most
        size, normalise = self.config.algorithm.batch_size, self.algorithm.policy.normalise
        cached = max(1, SAMPLE_BYTES // (4 * size * sum(self.spaces.transition_columns)))
        together = min(cached, MOST_BATCHES) if self.device.type == "cpu" else MOST_BATCHES
        warmup = self._critic_only_updates
        while count := min(self.updates_owed, together, last - self.updates):
            raw = self.replay.sample(count, size, self._generator, self.config.algorithm.recency)
            drawn = replace(
                raw,
                observation=normalise(raw.observation),
                next_observation=normalise(raw.next_observation),
            )
            for index, fields in enumerate(zip(*vars(drawn).values(), strict=True)):
                batch = Batch(*fields)
                self._update(batch, train_actor=self.updates >= warmup)
                if self._teacher and self.updates < warmup:
                    actions = self._teacher.decide(raw.observation[index].cpu().numpy())
                    self.algorithm.imitate(batch, torch.from_numpy(actions).to(self.device))
                self.updates += 1
                self.limiter.owed -= 1
                if time.monotonic() >= deadline:
                    return
            if self.device.type == "cuda":  # or the host would queue work far past the deadline
                torch.cuda.synchronize(self.device)

    def losses(self) -> dict[str, float]:
        losses = self.algorithm.losses()
        self._require(all(map(math.isfinite, losses.values())))
        return losses

    def model(self, checkpoint: str = "") -> Model:
        """For a checkpoint, or else for the actors."""
        stage, start = self.curriculum.stage, self.config.start
        sources = {"model": start.model, "replay": start.replay, "teacher": start.teacher}
        note = "; ".join(f"{kind} {Path(path).name}" for kind, path in sources.items() if path)
        origin = Origin(self.run, checkpoint, stage, self.steps, self.updates, self.seconds, note)
        policy = self.algorithm.averaged_policy() if checkpoint else self.algorithm.policy
        model = Model.of(policy, self.config.stage_envs[stage], origin)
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

    def advance(self) -> None:
        """The next stage keeps the weights. Its reward may differ, so the replay starts empty."""
        self._leave_stage(self.steps)
        self.save()

    def _leave_stage(self, steps: int) -> None:
        self.curriculum.advance(steps)
        self.replay.clear()
        self.limiter.owed = 0

    def _add(self, chunk: Chunk, *, new: bool) -> None:
        """`new` chunks are those that the statistics and the limiter have not yet counted."""
        if new:
            if chunk.label.run == self.run:
                self.limiter.earn(len(chunk.transitions), len(self.replay))
            self.algorithm.policy.observe(torch.from_numpy(chunk.transitions.observation))
        self.replay.add(chunk.label.life, chunk.label.sequence, chunk.transitions)

    def _start_writing(self, id: str) -> None:
        tensors = {name: value.cpu().numpy() for name, value in self.algorithm.state_dict().items()}
        self._require(all(np.isfinite(array).all() for array in tensors.values()))
        counters = Counters(
            position=self._journal.position,
            inherited=self._inherited,
            updates=self.updates,
            owed=self.limiter.owed,
            seconds=self.seconds,
            episodes=self.episodes,
            stage=self.curriculum.stage,
            stage_began=self.curriculum.began,
            received=dict(self.intake.received),
            unscored=self.unscored,
        )
        model = self.model(id)
        self.intake.sync()  # a checkpoint never counts transitions that are not on disk

        def write() -> None:
            self.checkpoints.write(Checkpoint(id, model, tensors, counters))
            self.checkpoints.prune(self.config.learner.keep_checkpoints, spare=counters.unscored)

        replay_begins = counters.position - len(self.replay)
        self._saving = _Saving(self._writer.submit(write), model.header.origin, replay_begins)
        self.last_number = int(id)

    def _begin(self) -> None:
        start = self.config.start
        if start.model:
            self.algorithm.start_from(warm_start.read_model(start.model, self.spaces).policy())
        stored = Journal(self._journal.folder.parent).read(self.spaces)
        if self.checkpoints.ids() or any(chunk.label.run == self.run for _, chunk in stored):
            log.warning("no checkpoint is whole: the networks start anew, on the stored replay")
        elif start.replay:
            warm_start.copy_replay(Path(start.replay).expanduser(), self._journal, self.spaces)
        self._reload(Counters())
        self.save(must_be_scored=bool(start.model))

    def _restore(self, checkpoint: Checkpoint) -> None:
        counters = checkpoint.counters
        self.algorithm.load_state_dict(
            {name: torch.tensor(array) for name, array in checkpoint.tensors.items()}
        )
        self.updates, self.seconds = counters.updates, counters.seconds
        self.episodes, self._inherited = counters.episodes, counters.inherited
        self.limiter.owed = counters.owed
        self.curriculum.stage, self.curriculum.began = counters.stage, counters.stage_began
        self.unscored = tuple(id for id in counters.unscored if self.checkpoints.is_whole(id))
        self.newest = checkpoint.model.header.origin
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
            while label.stage > self.curriculum.stage:  # that stage's checkpoints are lost
                self._leave_stage(position - self._inherited)
            if label.stage == self.curriculum.stage:
                self._add(chunk, new=new)

    def _require(self, finite: bool) -> None:
        if not finite:
            raise RunError(
                f"the learner diverged after {self.updates:,} updates: its numbers are no longer "
                "finite. Its checkpoints and the zoo are whole; resume with lower learning rates"
            )
