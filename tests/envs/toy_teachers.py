"""Teachers for the envs in toy_envs."""


def against_the_clock(observation):
    return [-observation[1] / 2]


def push_to_the_lean(observation):
    return observation[2] > 0


def half(observation):
    return 0.5


def two_values(observation):
    return [0, 1]
