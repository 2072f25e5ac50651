# Task-embedding PPO on Meta-World's MT10, sized for minutes on a few cores. Needs the metaworld
# extra. docs/task_embedding.md has the published settings.
env:
  id: Meta-World/MT10
  time_limit: 200  # as in mt10

algorithm:
  name: te-ppo
  round_steps: 8000  # four episodes of each task
  batch_size: 500
  actor_rate: 5.0e-4
  critic_rate: 1.0e-3
  entropy_weight: 0.003
  inference_weight: 0.01  # more pays the arm for spelling out its latent instead of doing its task
  embedding:
    latents: 8

learner: {checkpoint_seconds: 10}

actors: {envs: 10}

evaluation:
  env: {time_limit: 500}  # Meta-World's own
  cpu_share: 0.08
  final_seconds: 180
