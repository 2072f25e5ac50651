# For simulators whose steps are dear: many updates for each step, with twin critics.
# --env chooses another task.
env: Hopper-v5

algorithm:
  name: sac
  critics: 2
  tau: 0.02

learner:
  updates_per_step: 4
  warmup_steps: 500

actors: {envs: 1}
