# Three algorithms, with five seeds each. See docs/sweeps.md.
#   footfall sweep pendulum.yaml
#   footfall report runs/pendulum --out figure.pdf
env: Pendulum-v1
steps: 10000
learner:
  warmup_steps: 1000
  updates_per_step: 0.25
  checkpoint_steps: 1000
evaluation:
  cpu_share: 1  # score every checkpoint, so that all curves have the same points
  screen: false
  duel_episodes: 0

sweep:
  grid:
    algo: [sac, td3, ddpg]
  seeds: 5
