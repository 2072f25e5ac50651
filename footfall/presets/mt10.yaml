# Multi-task SAC on Meta-World's ten MT10 tasks. Needs the metaworld extra.
env:
  id: Meta-World/MT10
  time_limit: 200  # a task takes about 100 steps, so shorter episodes show more goals

algorithm:
  actor: {hidden: [256, 256]}
  critic: {hidden: [256, 256]}
  critics: 1
  task_heads: true
  batch_size: 320

learner:
  updates_per_step: 0.08  # on a CPU, the learner then keeps pace with one actor
  warmup_steps: 10000
  checkpoint_seconds: 10

actors: {envs: 10}

evaluation:
  env: {time_limit: 500}  # Meta-World's own
  cpu_share: 0.08
  final_seconds: 180
