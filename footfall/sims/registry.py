"""The ids of footfall's own envs. Registering one imports no simulator."""

_ENTRY_POINTS = {
    "footfall/Prosthetics-v0": "footfall.sims.prosthetics.envs:ProstheticsEnv",
    "footfall/LearnToMove-v0": "footfall.sims.prosthetics.envs:LearnToMoveEnv",
}

# These envs end their own episodes by counting frames, so Gymnasium's limit must never come first.
UNREACHED_STEP_LIMIT = 10**9


def register() -> None:
    """Make footfall's envs known to `gymnasium.make`. Calling it again changes nothing."""
    from gymnasium.envs import registration  # not above: its import is what calls this

    for env_id, entry_point in _ENTRY_POINTS.items():
        if env_id not in registration.registry:
            registration.register(env_id, entry_point, max_episode_steps=UNREACHED_STEP_LIMIT)
