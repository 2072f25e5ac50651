"""The settings that describe a simulator."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

from footfall.core.errors import InputError
from footfall.core.physics_config import PhysicsConfig
from footfall.core.setting import Section, setting

DEFAULT_TIME_LIMIT = 1000
EXPERT = "expert"  # the teacher that a family of simulators has of its own
TASK_LIST = "footfall/MultiTask-v0"  # the id of any env that lists its tasks

OneHot = Literal["add", "keep", "remove"]
Summary = Literal["sum", "mean", "min", "max", "last"]  # of a number, over an episode's steps


@dataclass(frozen=True)
class WrapperConfig(Section):
    name: str = field(
        metadata={"description": "A class of `gymnasium.wrappers`, or `module:Name`."}
    )
    kwargs: dict[str, Any] = setting({}, "Its arguments.")


@dataclass(frozen=True)
class TaskConfig(Section):
    id: str = field(metadata={"description": "A Gymnasium id, or `module:Id`."})
    name: str = setting("", "Shown with its scores. Empty: from the id.")
    kwargs: dict[str, Any] = setting({}, "Arguments for its env, over those of `env.kwargs`.")
    held_out: bool = setting(False, "Score it, and never train on it.")


@dataclass(frozen=True)
class TrackingConfig(Section):
    reference: str = setting(
        "",
        "The motion to follow: a saved rollout, a `.npy` of actions, an OpenSim `.mot`, or `walk` "
        "(footfall's own, for Walker2d-v5). Empty, with a `clip`: that clip as it was measured.",
    )
    clip: str | None = setting(None, "A CMU clip's name, such as `CMU_069_02`.")
    clips: str | None = setting(
        None, "The HDF5 file of CMU clips. Unset: the two short ones that dm_control ships."
    )
    seed: int | None = setting(
        None,
        "The saved rollout's episode, or else the seed of the simulator's reset. Unset: the first "
        "episode, or 0.",
        ge=0,
    )
    start_step: int = setting(0, "The step of the motion at which the reference begins.", ge=0)
    steps: int | None = setting(None, "The reference's length. Unset: all that is left.", ge=1)
    reset_step: int = setting(
        0, "The reference's step at which episodes start; a backward curriculum ends there.", ge=0
    )
    action_noise: float = setting(
        0.0, "σ of the noise on actions in [-1, 1], in training and in evaluation.", ge=0
    )
    action_offset: float | None = setting(
        None,
        "Actions are offsets from the reference's, of up to this much of [-1, 1]. Unset, and for "
        "a motion without actions: they are the simulator's own.",
        gt=0,
        le=2,
    )
    max_error: float = setting(0.3, "A larger tracking error ends the episode as a fall.", gt=0)

    def __post_init__(self) -> None:
        if not (self.reference or self.clip):
            raise InputError("env.tracking needs a motion: set its reference, or a CMU clip")
        if self.clips and not self.clip:
            raise InputError(f"env.tracking.clip must name one of the clips in {self.clips}")
        if self.clip and self.reference and not self.reference.lower().endswith(".npy"):
            raise InputError(
                f"env.tracking.clip goes with a .npy of actions, not with {self.reference}: for "
                "the clip as it was measured, give --set 'env.tracking.reference=\"\"'"
            )


@dataclass(frozen=True)
class EnvConfig(Section):
    id: str = setting("", "A Gymnasium id, or `module:Id` to import a module that registers it.")
    kwargs: dict[str, Any] = setting({}, "Arguments for the env.")
    observation_keys: tuple[str, ...] = setting(
        (), "The keys of a dict observation to keep, before any wrappers. Empty: all."
    )
    wrappers: tuple[WrapperConfig, ...] = setting((), "Wrappers, innermost first.")
    teacher: str | None = setting(
        None,
        f"A teacher whose next action joins the observation as `advice`: `{EXPERT}` "
        "(Meta-World, BabyAI), a model file, or `module:function` called with the observation.",
    )
    time_limit: int | None = setting(
        None, f"Steps in an episode. Unset: the env's own limit, else {DEFAULT_TIME_LIMIT}.", ge=1
    )
    shaping: str | None = setting(
        None,
        "`module:function` that gives the reward to train on, called with "
        "`(observation, action, reward, terminated, info)` after each step.",
    )
    mirror: bool = setting(
        False, "Also learn from each step's left-right image, by the map that the env declares."
    )
    termination_is_fall: bool = setting(False, "Count every termination as a fall.")
    tasks: tuple[TaskConfig, ...] = setting(
        (), "Envs with the same spaces, for one policy, in place of `id`. An item may be an id."
    )
    task: str | None = setting(None, "The one task to play, by name or number. Unset: all.")
    task_sampling: Literal["round_robin", "uniform", "learning"] | None = setting(
        None,
        "How training picks tasks: `round_robin` (if unset), `uniform`, or `learning`, which "
        "favours those that are still being learned.",
    )
    one_hot: OneHot | None = setting(
        None,
        "`add` the task's one-hot to the observation, or `keep` or `remove` any that the envs "
        "give. Unset: `add`, but `keep` in ML1 and ML10.",
    )
    goals: int | None = setting(
        None,
        "Fixed goals for each task. 0: a random one in each episode. Unset: 0, but 50 in ML1 and "
        "ML10.",
        ge=0,
        le=2**30,
    )
    held_out_goals: int | None = setting(
        None,
        "Further fixed goals for each task, which are only scored. Unset: 0, but 50 in ML1.",
        ge=0,
        le=2**30,
    )
    tracking: TrackingConfig | None = setting(None, "Reward following a reference motion.")
    physics: PhysicsConfig | None = setting(
        None, "Physical parameters of a MuJoCo env, which are drawn anew in each episode."
    )
    history: int = setting(
        0, "Earlier observations that the policy sees beside the present one.", ge=0, le=1000
    )
    history_actions: bool = setting(False, "With `history`, it also sees the actions between them.")
    # Not compared: what is watched changes no episode.
    info: dict[str, Summary] = field(
        default_factory=dict,
        compare=False,
        metadata={
            "description": "Numbers in `info` to report, each with its `sum`, `mean`, `min`, `max` "
            "or `last` over an episode. A list of names gives sums."
        },
    )

    def __post_init__(self) -> None:
        if self.tasks and self.id not in ("", TASK_LIST):
            raise InputError(f"give env.tasks or env.id ({self.id}), not both")
        if self.tasks and self.tracking:
            raise InputError("env.tracking is for one env: leave out env.tasks")
        if self.history_actions and not self.history:
            raise InputError("env.history_actions needs env.history, of 1 step or more")
        if self.tasks:
            object.__setattr__(self, "id", TASK_LIST)

    def starting_at(self, reset_step: int | None) -> "EnvConfig":
        """The same env, with episodes that start at another step of any reference."""
        if self.tracking is None or reset_step is None:
            return self
        return replace(self, tracking=replace(self.tracking, reset_step=reset_step))

    def edited_from(self, trained: "EnvConfig") -> "EnvConfig":
        """An edit of a model's env, whose physical parameters keep the scale that it learned."""
        if not (self.physics and trained.physics):
            return self
        return replace(self, physics=self.physics.edited_from(trained.physics))

    @property
    def build(self) -> "EnvConfig":
        """Equal for envs that one simulator can play: where it starts is told to each reset."""
        return self.starting_at(0)


@dataclass(frozen=True)
class EnvChanges(Section):
    id: str | None = setting(None, "Another simulator, with the same spaces and arguments.")
    kwargs: dict[str, Any] = setting({}, "Arguments that are added to the env's, or replace them.")
    wrappers: tuple[WrapperConfig, ...] | None = setting(None, "Replaces the env's wrappers.")
    time_limit: int | None = setting(None, "Replaces the env's time limit.", ge=1)
    task: str | None = setting(None, "The one task to play, of a multi-task env.")
    physics: PhysicsConfig | None = setting(None, "Settings that go over those of `env.physics`.")

    def apply(self, env: EnvConfig) -> EnvConfig:
        return replace(
            env,
            id=self.id or env.id,
            kwargs=env.kwargs | self.kwargs,
            wrappers=env.wrappers if self.wrappers is None else self.wrappers,
            time_limit=self.time_limit or env.time_limit,
            task=self.task or env.task,
            physics=self.physics.over(env.physics) if self.physics else env.physics,
        )
