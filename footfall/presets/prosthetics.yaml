# The whole course of the NeurIPS 2018 winner, with its published settings. It took hundreds of CPUs.
# The stages' goals and budgets are footfall's own.
env: footfall/Prosthetics-v0

algorithm:
  name: ddpg
  discount: 0.96
  reward_scale: 0.04  # 1 − γ
  n_step: 1
  batch_size: 128
  recency: 1
  soap: false
  average_over: 1
  tau: 0.001
  actor_rate: 3e-5
  critic_rate: 3e-5
  heads: 12
  actor_rate_spread: -0.05
  critic_rate_spread: 0.1
  observation_clip: null
  actor:
    towers: &towers  # the body's features, and the target's
      - {stop: -4, hidden: [800, 400]}
      - {start: -4, hidden: [200, 400]}
    hidden: [200]
    activation: tanh
    rms_norm: false
  critic:
    towers: *towers
    action_tower: [400]
    action_gain: 1
    hidden: [400]
    activation: selu
    rms_norm: false
  exploration:
    noise: 0.5
    every: 5
    episode_decay: 0.999998
    decision_decay: 0.98
    actor_scales: [1, 2, 0]

learner:
  replay_capacity: 2_000_000
  warmup_steps: 128_000  # 1,000 batches
  head_start: 0
  updates_per_step: 0.4  # 100 for an episode of 250 decisions

evaluation:
  episodes: 300  # three CPU-hours: on a cluster, set `workers` too
  env:
    kwargs: {excitation_noise: 1e-6}  # without it, all episodes with a fixed target are the same

curriculum:
  - name: sprint
    env: {kwargs: {round: 1, shaping: sprint}}
    until: {env_reward: 2000, fall_rate: 0.3}
    steps: 10_000_000
  - name: 3.0 m/s
    env: {kwargs: {speed: 3.0, shaping: fixed_speed, action_floor: 1.5}}
    until: {env_reward: 9000, fall_rate: 0.2}
    steps: 10_000_000
  - name: 2.0 m/s
    env: {kwargs: {speed: 2.0, shaping: fixed_speed, action_floor: 0.75}}
    until: {env_reward: 9400, fall_rate: 0.1}
    steps: 10_000_000
  - name: 1.25 m/s
    env: {kwargs: {speed: 1.25, shaping: fixed_speed, action_floor: 0.6}}
    until: {env_reward: 9600, fall_rate: 0.1}
    steps: 10_000_000
  - name: round 2
    env: {kwargs: {shaping: round_2}}
    until: {env_reward: 9968, fall_rate: 0.01}
    steps: 50_000_000
