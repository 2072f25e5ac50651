# One policy for all 50 of Meta-World's tasks. Needs the metaworld extra.
env: Meta-World/MT50

actors:
  count: 1  # each holds a MuJoCo model of every task

workers:
  memory_limit_mb: 3000  # a worker builds a task when it first plays it, so it grows by over 1 GB

evaluation:
  episodes: 100  # two of each task
