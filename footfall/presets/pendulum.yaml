# The quickest check that an install works.
env: Pendulum-v1
until_return: -200
minutes: 3
