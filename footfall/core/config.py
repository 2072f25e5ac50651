"""Every setting of a run. `docs/config.md` is generated from these declarations."""

import re
from dataclasses import dataclass

from footfall.core.deployment import RayConfig, RedisConfig, ServiceConfig, WandbConfig
from footfall.core.env_config import EnvChanges, EnvConfig
from footfall.core.errors import InputError, nearest
from footfall.core.evaluation_config import EvaluationConfig, ZooConfig
from footfall.core.identification_config import IdentificationConfig
from footfall.core.recipe import AlgorithmConfig
from footfall.core.setting import Section, setting


@dataclass(frozen=True)
class LearnerConfig(Section):
    device: str = setting("auto", "`cpu`, `cuda`, `cuda:N`, or `auto`: CUDA where there is one.")
    cuda_graph: bool = setting(True, "On CUDA, replay each off-policy update as a recorded graph.")
    threads: int = setting(1, "CPU threads for updates. Only wide networks gain from more.", ge=1)
    replay_capacity: int = setting(1_000_000, "Transitions in the replay. PPO has none.", ge=1)
    updates_per_step: float | None = setting(
        None, "The replay ratio. Unset: by the simulator's speed.", ge=0.001, le=1000
    )
    warmup_steps: int | None = setting(
        None, "Steps of each stage before its first update. Unset: by the simulator's speed.", ge=1
    )
    head_start: int = setting(
        600, "A new run's first updates, in which only critics learn and actions stay random.", ge=0
    )
    checkpoint_seconds: float | None = setting(
        None, "Time between checkpoints. Unset: by the simulator's speed.", gt=0
    )
    checkpoint_steps: int | None = setting(
        None, "Steps between checkpoints with `one_process`. Unset: 5000, or 500 on OpenSim.", ge=1
    )
    keep_checkpoints: int = setting(3, "Newest checkpoints that stay on disk.", ge=2)

    def __post_init__(self) -> None:
        if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", self.device):
            raise InputError(
                f"learner.device cannot be {self.device!r}"
                + nearest(self.device, ["auto", "cpu", "cuda"])
            )
        if self.warmup_steps and self.warmup_steps > self.replay_capacity:
            raise InputError(
                f"learner.warmup_steps ({self.warmup_steps}) is more than the replay holds "
                f"(learner.replay_capacity is {self.replay_capacity})"
            )


MAX_ACTORS = 10_000


@dataclass(frozen=True)
class WorkerConfig(Section):
    memory_limit_mb: int | None = setting(
        None,
        "A worker that grows past this is replaced once its episodes end. Unset: 3/4 of its "
        "host's memory for each core, at most 4096, and at least 512 more than it starts with.",
        ge=1,
    )
    hang_seconds: float | None = setting(
        None,
        "A worker that is stuck for this long is replaced. "
        "Unset: 200 of its usual steps or 5 resets, and at least 30 s.",
        gt=0,
    )
    raise_errors: bool = setting(
        True,
        "With `one_process`, an env's exception ends the run. False: it is counted as a fault, as "
        "it is on Ray.",
    )


@dataclass(frozen=True)
class ActorsConfig(Section):
    count: int | None = setting(
        None, "Actor processes. Unset: by the machine and the simulator.", ge=1, le=MAX_ACTORS
    )
    envs: int | None = setting(
        None, "Simulators in each actor. Unset: by the simulator's speed.", ge=1, le=4096
    )
    threads: int = setting(
        1,
        "Threads on which an actor steps its simulators. More than one helps those that wait, and "
        "needs an env whose instances share no state.",
        ge=1,
        le=4096,
    )


@dataclass(frozen=True)
class Goal(Section):
    shaping_reward: float | None = setting(None, "At least this mean shaping reward.")
    env_reward: float | None = setting(None, "At least this mean env reward.")
    fall_rate: float | None = setting(None, "At most this fall rate.", ge=0, le=1)
    success_rate: float | None = setting(None, "At least this success rate.", ge=0, le=1)


@dataclass(frozen=True)
class StageConfig(Section):
    name: str = setting("", "Printed when the stage begins.")
    env: EnvChanges = setting(EnvChanges(), "How the env differs in this stage.")
    until: Goal = setting(Goal(), "The stage ends when one evaluation meets all of these.")
    steps: int | None = setting(None, "The stage ends after this many steps at the latest.", ge=1)
    keep_replay: bool = setting(
        False, "Go on learning from the steps of the stage before. Its reward must be the same."
    )


@dataclass(frozen=True)
class BackwardConfig(Section):
    tolerance: float = setting(
        0.05, "A stage's target is the reference's return-to-go, less this share.", ge=0, lt=1
    )
    measured_share: float = setting(
        0.8, "For a motion without actions, the target's share of the perfect return.", gt=0, le=1
    )
    stage_steps: int = setting(
        500_000, "Each stage's budget. The run ends at the first that it cannot pass.", ge=1
    )
    stride: int | None = setting(
        None,
        "Steps by which the start moves back after a pass. Unset: a quarter of them, at most 100.",
        ge=1,
    )
    skip: bool = setting(True, "Try a passing model at earlier starts, and skip what it solves.")
    revisit: float = setting(
        0.8, "The share of training episodes that start at a random later step.", ge=0, le=1
    )


@dataclass(frozen=True)
class StartConfig(Section):
    model: str | None = setting(None, "A model file whose weights a new run starts from.")
    replay: str | None = setting(None, "A run directory whose replay a new run starts with.")
    teacher: str | None = setting(
        None, "A model file that the actor imitates, on its own rollouts, during the warm-up."
    )
    experts: bool = setting(
        False,
        "The env's scripted experts (Meta-World) take the `learner.warmup_steps`, and the actor "
        "imitates those steps until the replay is full.",
    )
    expert_noise: float = setting(0.3, "σ of the noise on the experts' actions in [-1, 1].", ge=0)
    warmup_updates: int | None = setting(
        None,
        "With a `model`, a `teacher` or `experts`: the first updates, in which only the critic "
        "learns from reward. Unset: 5000, or 10 rounds of PPO.",
        ge=0,
    )

    def __post_init__(self) -> None:
        for key in "replay", "teacher":
            if self.experts and getattr(self, key):
                raise InputError(f"start.experts and start.{key} both take the warm-up: choose one")

    @property
    def warm(self) -> bool:
        return bool(self.model or self.teacher or self.experts)


@dataclass(frozen=True)
class StopConfig(Section):
    minutes: float | None = setting(None, "Minutes that this command trains for.", gt=0)
    steps: int | None = setting(None, "The run's total steps.", ge=1)
    env_reward: float | None = setting(
        None, "Stop when an evaluation of the last stage reaches this mean."
    )


@dataclass(frozen=True)
class Config(Section):
    seed: int = setting(0, "Seeds the networks, the sampling and the simulators.", ge=0, lt=2**63)
    run_dir: str | None = setting(None, "Where the run is kept. Unset: a new folder in `runs/`.")
    one_process: bool = setting(
        False, "Train on one core without Ray: breakpoints work, and a seed repeats the run."
    )
    env: EnvConfig = setting(EnvConfig(), "The simulator.")
    stop: StopConfig = setting(StopConfig(), "The first that is met ends training. None: Ctrl-C.")
    algorithm: AlgorithmConfig = setting(AlgorithmConfig(), "Networks and learning rule.")
    learner: LearnerConfig = setting(LearnerConfig(), "Replay, pace and checkpoints.")
    actors: ActorsConfig = setting(ActorsConfig(), "How much steps at once.")
    workers: WorkerConfig = setting(WorkerConfig(), "Limits on each process that steps.")
    evaluation: EvaluationConfig = setting(EvaluationConfig(), "How checkpoints are scored.")
    zoo: ZooConfig = setting(ZooConfig(), "Which models are kept.")
    curriculum: tuple[StageConfig, ...] = setting((), "Stages, in order.")
    backward: BackwardConfig | None = setting(
        None, "Learn `env.tracking`'s reference from its end to its start. `{}` turns it on."
    )
    start: StartConfig = setting(StartConfig(), "Warm starts.")
    identification: IdentificationConfig = setting(
        IdentificationConfig(), "How `footfall identify` estimates physical parameters."
    )
    service: ServiceConfig = setting(ServiceConfig(), "The gRPC and metrics endpoints.")
    redis: RedisConfig = setting(RedisConfig(), "The hub of `footfall serve`.")
    ray: RayConfig = setting(RayConfig(), "Where workers run.")
    wandb: WandbConfig | None = setting(None, "Log to Weights & Biases. `{}` turns it on.")

    def __post_init__(self) -> None:
        if self.backward and not self.env.tracking:
            raise InputError("a backward curriculum needs a motion: set env.tracking.reference")
        if self.backward and self.curriculum:
            raise InputError("backward makes its own stages: leave out curriculum, or backward")
        if self.env.mirror and self.algorithm.on_policy:
            raise InputError("PPO learns from its own steps only: leave env.mirror off")
        for key in "replay", "teacher", "experts":
            if self.algorithm.on_policy and getattr(self.start, key):
                raise InputError(
                    f"PPO learns from its own steps only, so it takes no start.{key}: use "
                    "start.model, or --algo sac"
                )
        if self.start.experts and (self.learner.warmup_steps or 0) >= self.learner.replay_capacity:
            raise InputError(
                "the experts are imitated until the replay is full, so learner.replay_capacity "
                f"must exceed their {self.learner.warmup_steps} learner.warmup_steps"
            )

    @property
    def stages(self) -> tuple[StageConfig, ...]:
        """A run without a curriculum is one stage that never ends."""
        return self.curriculum or (StageConfig(),)

    @property
    def stage_envs(self) -> tuple[EnvConfig, ...]:
        return tuple(stage.env.apply(self.env) for stage in self.stages)

    @property
    def evaluation_envs(self) -> tuple[EnvConfig, ...]:
        return tuple(map(self.evaluation.env.apply, self.stage_envs))
