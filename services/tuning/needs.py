"""What a trial reserves: no less than it uses."""

from dataclasses import dataclass, replace

from footfall.core.config import Config
from footfall.core.spaces import Spaces
from footfall.learner.defaults import ACTOR_BYTES
from footfall.learner.memory import footprint


@dataclass(frozen=True)
class Needs:
    cpus: float
    gpus: float
    memory: float  # bytes

    @classmethod
    def of(cls, config: Config, spaces: Spaces, gpu_share: float) -> "Needs":
        learner, on_gpu = config.learner, config.learner.device == "cuda"
        cpus, processes = max(learner.threads, config.actors.threads), 1
        if not config.one_process:
            actors, scorers = config.actors.count or 1, config.evaluation.workers or 1
            cpus = learner.threads + actors * config.actors.threads + scorers
            processes += actors + scorers + 2  # the evaluator, and Ray with the hub
        replay = footprint(config, spaces).size
        if config.stop.steps and not (config.algorithm.on_policy or config.start.replay):
            replay = replay * min(config.stop.steps, learner.replay_capacity)
            replay //= learner.replay_capacity  # it takes its memory only as it fills
        memory = processes * ACTOR_BYTES + (0 if on_gpu else replay)
        return cls(cpus, gpu_share if on_gpu else 0, memory)

    def within(self, room: "Needs") -> "Needs":
        """One that needs more than the machine has takes all of it, and so runs alone."""
        return replace(self, cpus=min(self.cpus, room.cpus), memory=min(self.memory, room.memory))

    def bundle(self) -> dict[str, float]:
        """By Ray's names."""
        return {"CPU": self.cpus, "GPU": self.gpus, "memory": self.memory}
