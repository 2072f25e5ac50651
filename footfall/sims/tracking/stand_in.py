"""Another simulator in a tracking env's place, for a replay under other physics."""

from dataclasses import replace
from typing import Any

import gymnasium as gym

from footfall.core.env_config import EnvConfig
from footfall.core.errors import InputError
from footfall.sims.factory import NO_LIMIT, Env, make
from footfall.sims.tracking.loading import body_of


def make_replay(config: EnvConfig, original: EnvConfig, **options: Any) -> Env:
    """As `make`, but a reference is `original`'s simulator's: in another it would be refused."""
    is_same = (config.id, config.kwargs) == (original.id, original.kwargs)
    if is_same or not (config.tracking and original.tracking):
        return make(config, **options)
    from footfall.sims.tracking.env import Tracking

    tracking = env = make(replace(config, id=original.id, kwargs=original.kwargs), **options)
    while not isinstance(tracking, Tracking):
        assert isinstance(tracking, gym.Wrapper)
        tracking = tracking.env
    own, sizes = tracking.env, _sizes(tracking.env)
    bare = EnvConfig(
        config.id, config.kwargs | {"max_episode_steps": NO_LIMIT}, config.observation_keys
    )
    tracking.env = make(bare, **options)
    own.close()  # type: ignore[no-untyped-call]
    tracking.body = body_of(tracking.env, config.id)
    tracking.body.reset(tracking.reference.seed)
    pose, target = tracking.body.pose(), tracking.reference.poses[0]
    shapes = [(each.bodies.shape, each.motion.shape) for each in (pose, target)]
    if _sizes(tracking.env) != sizes or shapes[0] != shapes[1]:
        env.close()  # type: ignore[no-untyped-call]
        raise InputError(
            f"a replay in {config.id} cannot follow the reference: its bodies, observations or "
            "actions differ in number"
        )
    return env


def _sizes(env: Env) -> tuple[int, int]:
    return gym.spaces.flatdim(env.observation_space), gym.spaces.flatdim(env.action_space)
