# Trains the wrapped 1.25 m/s walker (see wrap_walker.py) further. It shows a warm start; half an
# hour on two cores is too little data to improve it (docs/prosthetics.md has the scores).
preset: prosthetics
start: {model: walker.safetensors, warmup_updates: 4000}
env:
  # Without the noise, every episode at a fixed speed would be the same.
  kwargs: {speed: 1.25, shaping: fixed_speed, action_floor: 0.6, excitation_noise: 1e-6}
curriculum: []
algorithm:
  heads: 1
  n_step: 3
  tau: 0.01
  actor_rate: 1e-6
  critic_rate: 3e-4
  exploration: {noise: 0.1, actor_scales: [1]}
learner: {warmup_steps: 500, updates_per_step: 1}
evaluation: {episodes: 4}
minutes: 30
