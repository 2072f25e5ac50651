"""The ids of footfall's own envs. Registering one imports no simulator."""

from footfall.core.env_config import TASK_LIST
from footfall.core.robot_config import ROBOT

POINT_GOAL = "footfall/PointGoal-v0"
CMU_HUMANOID = "footfall/CMUHumanoid-v0"
HOPPER_PARAMS = "footfall/HopperParams-v0"
FOUR_GOALS = "footfall/FourGoals-v0"
TASK_SETS = "footfall.sims.given_tasks:multitask"  # the entry point of every set of tasks

_ENTRY_POINTS = {
    "footfall/Prosthetics-v0": "footfall.sims.prosthetics.envs:ProstheticsEnv",
    "footfall/ProstheticsTwin-v0": "footfall.sims.prosthetics.twin.env:ProstheticsTwinEnv",
    "footfall/LearnToMove-v0": "footfall.sims.prosthetics.envs:LearnToMoveEnv",
}
OPENSIM_ENVS = ("footfall/Prosthetics-v0", "footfall/LearnToMove-v0")

# These envs end their own episodes by counting frames, so Gymnasium's limit must never come first.
UNREACHED_STEP_LIMIT = 10**9


def register() -> None:
    """Make footfall's envs known to `gymnasium.make`. Calling it again changes nothing."""
    from gymnasium.envs import registration  # not above: its import is what calls this

    for env_id, entry_point in _ENTRY_POINTS.items():
        if env_id not in registration.registry:
            registration.register(env_id, entry_point, max_episode_steps=UNREACHED_STEP_LIMIT)
    if POINT_GOAL not in registration.registry:
        registration.register(POINT_GOAL, "footfall.sims.point:PointGoal", max_episode_steps=50)
        registration.register(FOUR_GOALS, TASK_SETS, kwargs={"tasks": FOUR_GOALS})
        registration.register(TASK_LIST, TASK_SETS)
        humanoid = "footfall.sims.cmu_humanoid:CMUHumanoidEnv"
        registration.register(CMU_HUMANOID, humanoid, max_episode_steps=1000)
        hopper = "footfall.sims.physics.hopper:hopper_params"
        registration.register(HOPPER_PARAMS, hopper, max_episode_steps=1000)
        registration.register(ROBOT, "footfall.sims.robot.env:Robot", max_episode_steps=1000)
