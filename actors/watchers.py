"""What a rollout notes about an episode, step by step."""

import math
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from footfall.core.errors import InputError
from footfall.core.rollouts import Agreement, Prediction, Trajectory
from footfall.core.spaces import Floats, Spaces
from footfall.sims import states
from footfall.sims.factory import Env, as_number
from footfall.sims.named_code import find_code, in_one_line
from footfall.sims.simulator import BadOutputError
from footfall.sims.teachers import teacher_for


@dataclass(frozen=True)
class Moment:
    """An episode's start, or the outcome of a step."""

    observation: Any  # the env's own
    flat: Floats
    action: Any = None  # that led here
    env_reward: float = 0.0
    shaping_reward: float = 0.0
    terminated: bool = False
    last: bool = False


class Watcher(Protocol):
    def begin(self, seed: int, start: Moment) -> None: ...

    def see(self, moment: Moment) -> None: ...

    def notes(self) -> dict[str, Any]:
        """Fields of `Played`. It is asked only after a step."""


class WatcherError(BadOutputError):
    """The user's teacher or predictor has failed."""


@contextmanager
def _blaming(culprit: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        cause = error if isinstance(error, InputError) else in_one_line(error)
        raise WatcherError(f"{culprit} failed: {cause}") from error


class AgreementWatcher:
    """Asks a teacher in each state that the model reaches."""

    def __init__(self, teacher: str | bytes, within: float, env: Env, spaces: Spaces) -> None:
        if isinstance(teacher, bytes):
            with tempfile.TemporaryDirectory() as folder:
                (path := Path(folder, "teacher.safetensors")).write_bytes(teacher)
                self._teacher = teacher_for(str(path), env)
        else:
            self._teacher = teacher_for(teacher, env)
        self._discrete = spaces.discrete
        self._within = 0 if spaces.discrete else within
        self._low, self._high = np.array(spaces.action_low), np.array(spaces.action_high)
        self._unit = np.where(self._high > self._low, (self._high - self._low) / 2, 1)

    def begin(self, seed: int, start: Moment) -> None:
        self._steps, self._agreed, self._error = 0, 0, 0.0
        with _blaming("the teacher"):
            self._teacher.begin()
        self._ask(start)

    def see(self, moment: Moment) -> None:
        gaps = np.abs(np.ravel(moment.action) - self._advice) / self._unit
        self._steps += 1
        self._agreed += bool(gaps.max() <= self._within)
        self._error += float(gaps.mean())
        if not moment.last:
            self._ask(moment)

    def notes(self) -> dict[str, Any]:
        error = None if self._discrete else self._error / self._steps
        return {"agreement": Agreement(self._agreed / self._steps, error)}

    def _ask(self, moment: Moment) -> None:
        with _blaming("the teacher"):
            given = self._teacher.advise(moment.observation)
            advice = np.array(given, np.float64).ravel()
            if advice.size != self._low.size or not np.isfinite(advice).all():
                wanted = f"an action is {self._low.size} finite numbers"
                raise InputError(f"{wanted}, and it gave {' '.join(str(given).split())[:80]}")
        # The env would clip it, and scripted experts count on that.
        self._advice = advice if self._discrete else advice.clip(self._low, self._high)


class PredictionWatcher:
    def __init__(self, predictor: str) -> None:
        self._predict = find_code(predictor)

    def begin(self, seed: int, start: Moment) -> None:
        self._observation = start.observation
        self._steps, self._total, self._absolute, self._squared = 0, 0.0, 0.0, 0.0

    def see(self, moment: Moment) -> None:
        before, self._observation = self._observation, moment.observation
        with _blaming("the reward predictor"):
            predicted = as_number(self._predict(before, moment.action, moment.observation))
            if not math.isfinite(predicted * predicted):
                raise InputError(f"it gave {predicted}")
        self._steps += 1
        self._total += predicted
        self._absolute += abs(predicted - moment.env_reward)
        self._squared += (predicted - moment.env_reward) ** 2

    def notes(self) -> dict[str, Any]:
        errors = self._absolute / self._steps, self._squared / self._steps
        return {"prediction": Prediction(self._total, *errors)}


class TrajectoryWatcher:
    def __init__(self, env: Env, spaces: Spaces) -> None:
        self._env = env
        self._value_size = spaces.value_size
        self._rows: list[tuple[Any, ...]] = []

    def begin(self, seed: int, start: Moment) -> None:
        self._seed, self._rows = seed, []
        self.see(start)

    def see(self, moment: Moment) -> None:
        values, pixels = np.split(moment.flat, [self._value_size])
        state = values.copy(), pixels.astype(np.uint8), states.positions(self._env)
        step = moment.action, moment.env_reward, moment.shaping_reward, moment.terminated
        self._rows.append((*state, states.save(self._env), *step))

    def notes(self) -> dict[str, Any]:
        values, pixels, positions, saved, *steps = zip(*self._rows, strict=True)
        actions, env_rewards, shaping_rewards, terminated = (np.array(each[1:]) for each in steps)
        trajectory = Trajectory(
            reset_seed=self._seed,
            observations=np.stack(values),
            actions=actions,
            env_rewards=env_rewards,
            shaping_rewards=shaping_rewards,
            terminated=terminated,
            pixels=np.stack(pixels) if pixels[0].size else None,
            positions=None if positions[0] is None else np.stack(positions),
            states=None if saved[0] is None else states.stack(saved),
        )
        return {"trajectory": trajectory}
