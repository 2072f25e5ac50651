"""Finds the reference that the settings name, and loads it once in a process."""

import sys
from dataclasses import replace
from pathlib import Path

import gymnasium as gym

from footfall.core.env_config import EnvConfig, TrackingConfig
from footfall.core.errors import InputError
from footfall.sims import states
from footfall.sims.factory import Env
from footfall.sims.shelf import building
from footfall.sims.sources import body_sources, file_hash
from footfall.sims.tracking import from_actions, from_rollout
from footfall.sims.tracking.body import Body
from footfall.sims.tracking.clips import Clip, read_clip
from footfall.sims.tracking.exactness import require_exact
from footfall.sims.tracking.reference import Reference

MOST_KEPT = 16  # references; a run has one for each stage that changes its env

_kept: dict[tuple[type, str], Reference] = {}  # the one that was used last comes last


def body_of(env: Env, name: str) -> Body:
    if not isinstance(env.action_space, gym.spaces.Box):
        kind = type(env.action_space).__name__
        raise InputError(f"{name} cannot track a reference: its actions are {kind}, and no Box")
    if states.physics_of(env):
        from footfall.sims.tracking.mujoco_body import MujocoBody

        return MujocoBody(env)
    walking = sys.modules.get("footfall.sims.prosthetics.walking_env")
    if walking and isinstance(env.unwrapped, walking.WalkingEnv):
        from footfall.sims.tracking.opensim_body import OpenSimBody

        return OpenSimBody(env)
    raise InputError(
        f"{name} cannot track a reference: only MuJoCo's and OpenSim's states can be restored"
    )


def load(env: EnvConfig, body: Body, pay: from_actions.Pay) -> tuple[Reference, dict[str, str]]:
    """The reference, and the hashes of what it is made from. The body is then ready for it."""
    assert env.tracking is not None
    config = replace(env.tracking, reset_step=0, action_noise=0.0, action_offset=None)
    path, sources = _file(config), {}
    if path:
        sources[f"the reference {config.reference}"] = _hash(path)
    if clip := read_clip(config.clip, config.clips) if config.clip else None:
        sources[f"the clip {clip.name}"] = clip.digest
    bare = EnvConfig(env.id, env.kwargs, env.observation_keys)
    made_of = repr((bare, config, sources, body_sources(bare, body.env)))
    key = (type(body.env.unwrapped), made_of)
    with building:
        if (reference := _kept.pop(key, None)) is None:
            reference = _made(path, clip, env, config, body, pay)
            if not body.is_slow:  # OpenSim's envs are footfall's own, and tested
                require_exact(reference, body, env.id)
        _kept[key] = reference
        if len(_kept) > MOST_KEPT:
            del _kept[next(iter(_kept))]
    body.reset(reference.seed)
    return reference, sources


def _file(config: TrackingConfig) -> Path | None:
    if config.reference == "walk":
        return from_rollout.WALK
    if not config.reference:
        return None
    if not (path := Path(config.reference).expanduser()).is_file():
        raise InputError(
            f"there is no file {path.absolute()}: env.tracking.reference takes a saved rollout, a "
            ".npy, a .mot, or `walk`"
        )
    return path


def _hash(path: Path) -> str:
    try:
        return file_hash(path)
    except OSError as error:
        raise InputError(f"cannot read the reference {path}: {error.strerror}") from error


def _made(
    path: Path | None,
    clip: Clip | None,
    env: EnvConfig,
    config: TrackingConfig,
    body: Body,
    pay: from_actions.Pay,
) -> Reference:
    suffix = path.suffix.lower() if path else None
    if clip:
        clip.require_fit(body)
        body.reset(0)
        if path:
            return from_actions.along_clip(path, clip, config, body, pay)
        return Reference.of(clip.instants(config, body, holding=True))
    assert path is not None
    if suffix == ".npy":
        return from_actions.from_reset(path, config, body)
    if suffix in (".mot", ".sto"):
        from footfall.sims.tracking.from_mot import from_mot

        return from_mot(path, config, body)
    return from_rollout.from_rollout(from_rollout.read(path, config), env, config, body)
