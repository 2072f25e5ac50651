# Tracks a walk from its end to its start. For your own motion, give --env and env.tracking.reference.
env:
  id: Walker2d-v5
  tracking:
    reference: walk
    action_noise: 0.1
backward: {}
learner:
  checkpoint_seconds: 2
evaluation:
  duel_episodes: 0
  cpu_share: 0.3
