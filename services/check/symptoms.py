"""What a survey's figures show to be wrong with an env."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import gymnasium as gym
import numpy as np

from footfall.core.config import Config
from footfall.core.env_config import DEFAULT_TIME_LIMIT
from footfall.services.check.results import Finding
from footfall.services.check.survey import Survey
from footfall.sims.factory import lacks_limit
from footfall.sims.task_sets import task_set

LEAK_BYTES = 16 * 2**20  # in each of the last two thirds of a survey
HUGE_BOUND = 1e6
LARGE_VALUE = 100  # for a network that is given it as it is
ENOUGH_EPISODES = 5  # for equal lengths to be no accident


def symptoms(survey: Survey, space: gym.Space[Any], config: Config) -> Iterator[Finding]:
    yield from _faults(survey)
    yield from _action_bounds(survey)
    if survey.kept:
        yield from _out_of_space(survey, space)
        yield from _scales(survey, config)
        yield from _endings(survey)
        yield from _leak(survey)


def _faults(survey: Survey) -> Iterator[Finding]:
    if not survey.faults:
        return
    first, count = survey.faults[0], len(survey.faults)
    cause, _, trace = (first.fault or "").partition("\n")
    remedy = "Fix the cause: a run cuts each such episode short, and stops if they keep coming."
    if "MuJoCo warned" in cause:
        remedy = "Lower the model's timestep or the actuators' gains, or add armature or damping."
    yield Finding(
        "error",
        "fault",
        f"{count} of {count + len(survey.episodes)} episodes ended in a fault. The first had seed "
        f"{first.seed} and {first.length} sound steps: {cause}",
        remedy,
        trace,
    )


def _action_bounds(survey: Survey) -> Iterator[Finding]:
    spaces = survey.spaces
    if (bound := max(map(abs, spaces.action_low + spaces.action_high))) >= HUGE_BOUND:
        yield Finding(
            "warning",
            "action-bounds",
            f"An action's bound is {bound:.3g}, and a policy's actions are spread over all of it.",
            "Give the action space the range that the actuators really have.",
        )


def _out_of_space(survey: Survey, space: gym.Space[Any]) -> Iterator[Finding]:
    for field, columns in zip(survey.spaces.fields, survey.columns, strict=True):
        box: Any = space
        for key in field.path:
            box = box[key]
        if not isinstance(box, gym.spaces.Box):
            continue
        with np.errstate(over="ignore"):  # rounded as observations are
            low, high = (bound.ravel().astype(np.float32) for bound in (box.low, box.high))
        least, most = survey.observations.least[columns], survey.observations.most[columns]
        if len(outside := np.flatnonzero((least < low) | (most > high))):
            at = outside[0]
            yield Finding(
                "warning",
                "out-of-space",
                f"{len(outside)} of the values in {field.name} left their space. Value {at} ran "
                f"from {least[at]:.6g} to {most[at]:.6g}, and its bounds are {low[at]:.6g} and "
                f"{high[at]:.6g}.",
                "Widen the space or clip the values. footfall ignores these bounds, but wrappers "
                "may rely on them.",
            )


def _scales(survey: Survey, config: Config) -> Iterator[Finding]:
    rewards, observations = survey.rewards, survey.observations
    if rewards.least == rewards.most and not survey.terminated:
        yield Finding(
            "warning",
            "constant-reward",
            f"The reward was {rewards.least[0]:g} on all {rewards.count:,} steps, and no episode "
            "terminated, so random actions found nothing to learn from.",
            "If the reward is sparse, add env.shaping or a curriculum.",
        )
    if (observations.least == observations.most).all():
        yield Finding(
            "warning",
            "constant-observation",
            "The observation never changed.",
            "Have `step` read it from the simulator again.",
        )
    values = slice(survey.spaces.value_size)
    largest = np.abs([observations.least[values], observations.most[values]]).max(initial=0)
    if largest > LARGE_VALUE and not config.algorithm.normalise_observations:
        yield Finding(
            "warning",
            "large-observation",
            f"Observations reach {largest:.3g}, and the networks get them unscaled.",
            "Leave algorithm.normalise_observations on.",
        )


def _endings(survey: Survey) -> Iterator[Finding]:
    lengths = [episode.length for episode in survey.terminated]
    longest = max(lengths, default=0)
    alike = lengths.count(longest)
    if longest > 1 and alike >= ENOUGH_EPISODES and 2 * alike > len(survey.episodes):
        yield Finding(
            "warning",
            "limit-as-termination",
            f"{alike} of {len(survey.episodes)} episodes terminated at step {longest} exactly. If "
            "that is a time limit, it will be learned as a failure.",
            "Return `truncated` for a time limit, or leave it to env.time_limit.",
        )
    has_own = any(episode.length < DEFAULT_TIME_LIMIT for episode in survey.truncated)
    if lacks_limit(survey.env) and not has_own:
        yield Finding(
            "warning",
            "no-time-limit",
            f"The env has no time limit, so episodes are cut at {DEFAULT_TIME_LIMIT} steps.",
            "Set env.time_limit, or register the env with max_episode_steps.",
        )


def _leak(survey: Survey) -> Iterator[Finding]:
    growth = [after - before for before, after in pairwise(survey.held)]
    # A set of tasks builds their envs as it goes.
    if len(growth) > 1 and min(growth) > LEAK_BYTES and not task_set(survey.env):
        yield Finding(
            "warning",
            "leak",
            f"Memory grew steadily, by {sum(growth) / 2**20:,.0f} MiB in the last two thirds of "
            f"{len(survey.seconds):,} steps.",
            "Free what `step` or `reset` keeps. Until then, workers.memory_limit_mb decides when "
            "a worker is replaced.",
        )
