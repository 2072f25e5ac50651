# Multi-task SAC on all 50 of Meta-World's tasks. Needs the metaworld extra.
preset: mt10
env: Meta-World/MT50

algorithm: {batch_size: 800}

learner:
  updates_per_step: 0.04
  warmup_steps: 50000

actors:
  count: 1  # each holds a MuJoCo model of every task

workers:
  memory_limit_mb: 3000  # a worker builds a task when it first plays it, so it grows by over 1 GB
