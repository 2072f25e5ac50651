# Learns to track a walk, from its end to its start. For a motion of your own, give --env and
# env.tracking.reference.
env:
  id: Walker2d-v5
  tracking:
    reference: walk
    action_noise: 0.1  # under which the reference's own actions fall
    action_offset: 0.4
backward: {}
algorithm:
  discount: 0.95
evaluation:
  duel_episodes: 0  # a stage needs a model that passes, not its best one
  cpu_share: 0.3
