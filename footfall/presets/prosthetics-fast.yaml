# A prosthetic walker from nothing, on two cores. It learns in the twin, and is scored in OpenSim.
env:
  id: footfall/ProstheticsTwin-v0
  kwargs: {shaping: follow, moving_starts: 0.7, substeps: 4}

algorithm: {discount: 0.98}

# Given here, since a slow machine could have the twin taken for a slower simulator.
learner: {updates_per_step: 0.125, warmup_steps: 10_000, checkpoint_seconds: 30}
actors: {envs: 8}

evaluation:  # an episode takes a minute or more
  env:
    id: footfall/Prosthetics-v0
    kwargs: {moving_starts: 0}
  episodes: 4
  duel_episodes: 0
  cpu_share: 0.1
  final_seconds: 3600

curriculum:
  - name: twin
    steps: 1_000_000
  - name: OpenSim
    env: {id: footfall/Prosthetics-v0}
    keep_replay: true
    steps: 2000
