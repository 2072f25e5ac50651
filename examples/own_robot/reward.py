"""The beetle's task: walk along x, without wasting energy."""


def walk(robot, energy_cost=0.005):
    """Each term reaches `info` as `reward_NAME`, and the reward is their sum."""
    speed = robot.data.qvel[0]  # of the torso's free joint, in m/s
    robot.info["speed"] = speed
    return {
        "forward": speed,
        "energy": -energy_cost * robot.info["energy"] / robot.dt,
        "fall": -5.0 * robot.fell,
    }
