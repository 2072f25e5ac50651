"""What a user asks of a rollout, and the checks that need no simulator."""

import math
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from footfall.core.env_config import EnvConfig
from footfall.core.errors import InputError
from footfall.core.files import PathLike
from footfall.core.latents import HALFWAY, between, checked_latent, latents_of
from footfall.core.model_file import Model
from footfall.core.rollouts import Rollout
from footfall.core.wire import to_plain
from footfall.services.settings.sources import Sources

USUAL_TRIALS = 10


@dataclass(frozen=True, kw_only=True)
class Request:
    """The options of `footfall rollout`."""

    stochastic: bool = False
    latent: Sequence[float] | None = None
    between: Sequence[str] | None = None  # two tasks' names
    share: float | None = None  # of the way from the first of them to the second
    max_steps: int | None = None
    past_termination: bool = False
    trial_episodes: int = 1
    teacher: PathLike | None = None
    agree_within: float = Rollout.agree_within
    reward_predictor: str | None = None
    video: PathLike | None = None
    window: bool = False
    speed: float = 1
    save: PathLike | None = None
    replay_env: str | None = None
    replay_set: Mapping[str, Any] = field(default_factory=dict)
    part_at: float = Rollout.part_at
    force: bool = False

    def __post_init__(self) -> None:
        ranges = {
            "max_steps": (1, math.inf),
            "trial_episodes": (1, math.inf),
            "agree_within": (0, 2),
            "share": (-10, 10),
            "speed": (0.01, 100),
            "part_at": (0, math.inf),
        }
        for name, (low, high) in ranges.items():
            if (value := getattr(self, name)) is not None and not low <= value <= high:
                bounds = f"at least {low}" if high == math.inf else f"from {low} to {high}"
                raise InputError(f"--{name.replace('_', '-')} must be {bounds}, not {value}")
        if self.reward_predictor is not None and ":" not in self.reward_predictor:
            raise InputError(
                f"--reward-predictor takes module:function, not {self.reward_predictor!r}"
            )
        if self.between is not None and (isinstance(self.between, str) or len(self.between) != 2):
            raise InputError(f"--between takes two tasks' names, not {self.between!r:.80}")
        if self.between is not None and self.latent is not None:
            raise InputError("give --latent or --between, and not both")
        if self.between is None and self.share is not None:
            raise InputError("--share needs --between")
        for key in self.replay_set:
            if key.partition(".")[0] != "env":
                raise InputError(f"--replay-set takes the env's settings (env.*), not {key}")

    @property
    def filmed(self) -> bool:
        return self.video is not None or self.window

    def settings(self, sources: Sources, models: int, *, for_zoo: bool) -> Sources:
        """A film or a file has one trial, unless more are asked for. A film takes one worker."""
        single = (self.filmed or self.save is not None) and not for_zoo
        layer = {"evaluation.env.time_limit": self.max_steps} if self.max_steps else {}
        if "episodes" not in given_for_evaluation(sources) and (single or self.trial_episodes > 1):
            layer["evaluation.episodes"] = (1 if single else USUAL_TRIALS) * self.trial_episodes
        if self.window or (self.filmed and models == 1):
            layer["evaluation.workers"] = 1
        return replace(sources, options=(*sources.options, layer))

    def refuse_for_saved_actions(self, sources: Sources) -> None:
        given = given_for_evaluation(sources)
        options = {
            "--stochastic": self.stochastic,
            **self._steering,
            "--trial-episodes": self.trial_episodes > 1,
            "--episodes": "episodes" in given,
            "--seed": "seed" in given,
        }
        if name := next(filter(options.get, options), None):
            raise InputError(f"a saved rollout has its own episodes: leave out {name}")

    def refuse_for_zoo(self) -> None:
        """A zoo's scores and duels are of plain episodes. Saving disturbs OpenSim's integrator."""
        options = {
            "--stochastic": self.stochastic,
            **self._steering,
            "--past-termination": self.past_termination,
            "--trial-episodes": self.trial_episodes > 1,
            "--save": self.save is not None,
        }
        if name := next(filter(options.get, options), None):
            raise InputError(f"a zoo takes only scores like those of `evaluate`: leave out {name}")

    def latent_for(self, model: Callable[[], Model]) -> tuple[float, ...] | None:
        """The latent that is asked for, if any. Only then is the model read."""
        if self.between is not None:
            first, second = self.between
            share = HALFWAY if self.share is None else self.share
            return tuple(between(latents_of(model()), first, second, share))
        return (
            None if self.latent is None else checked_latent(self.latent, model().header.algorithm)
        )

    def rollout(self, env: EnvConfig) -> Rollout:
        return Rollout(
            stochastic=self.stochastic,
            past_termination=self.past_termination,
            trial_episodes=self.trial_episodes,
            teacher=self._teacher,
            agree_within=self.agree_within,
            reward_predictor=self.reward_predictor,
            keep=self.save is not None,
            speed=self.speed if self.filmed else None,
            replay=self._replay(env),
            part_at=self.part_at,
        )

    @property
    def _steering(self) -> dict[str, bool]:
        return {"--latent": self.latent is not None, "--between": self.between is not None}

    @cached_property
    def _teacher(self) -> str | bytes | None:
        """A model goes as its content, for a worker may be on another host."""
        if self.teacher is None:
            return None
        from footfall.sims.teachers import teacher_file  # which loads Gymnasium

        name = os.fspath(self.teacher)
        return Model.read(file).encode() if (file := teacher_file(name)) else name

    def _replay(self, env: EnvConfig) -> EnvConfig | None:
        if not (self.replay_env or self.replay_set):
            return None
        if self.replay_env and self.replay_env != env.id:  # it would not know the first's arguments
            env = EnvConfig(self.replay_env, time_limit=env.time_limit, tracking=env.tracking)
        return Sources(None, (self.replay_set,)).config({"env": to_plain(env)}).env.edited_from(env)


def given_for_evaluation(sources: Sources) -> Mapping[str, Any]:
    given = sources.plain().get("evaluation")
    return given if isinstance(given, Mapping) else {}  # else the config's own check refuses it
