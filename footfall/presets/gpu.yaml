# Large networks and an update for every step, for a learner on a GPU. It aims at high final
# returns, not at a quick start. It is untuned, and has never been run on a GPU (docs/gpu.md).
# The rates, τ, ratio and warm-up are those of FlashSAC's MuJoCo runs (arXiv:2604.04539).
env: Humanoid-v5
steps: 1_000_000

algorithm:
  name: sac
  actor: {hidden: [256, 256]}
  critic: {hidden: [512, 512, 512]}
  batch_size: 1024
  n_step: 1
  actor_rate: 3e-4
  critic_rate: 3e-4
  temperature: 0.01
  temperature_rate: 3e-4
  tau: 0.01

learner:
  device: cuda
  updates_per_step: 1
  warmup_steps: 10_000
  checkpoint_seconds: 30
