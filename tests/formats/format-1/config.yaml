seed: 0
env:
  id: Pendulum-v1
  kwargs: {}
  wrappers: []
  time_limit: 20
  shaping: null
  termination_is_fall: false
stop:
  minutes: null
  steps: 100
  env_reward: null
algorithm:
  name: sac
  discount: 0.99
  n_step: 2
  batch_size: 8
  recency: 2.0
  reward_scale: null
  normalise_observations: true
  observation_clip: 5.0
  actor:
    hidden:
    - 4
    towers: []
    activation: relu
    rms_norm: true
  critic:
    hidden:
    - 4
    towers: []
    activation: relu
    rms_norm: true
    action_tower: []
    action_gain: 4.0
  critics: 2
  heads: 1
  actor_rate: 0.001
  critic_rate: 0.001
  actor_rate_spread: 0.0
  critic_rate_spread: 0.0
  imitation_rate: 0.001
  soap: true
  average_over: 50
  tau: 0.03
  actor_delay: 2
  fast_matmul: true
  temperature: 0.05
  temperature_rate: 0.001
  target_entropy: -0.5
  target_noise: 0.2
  target_noise_clip: 0.5
  exploration:
    noise: 0.0
    every: 1
    episode_decay: 1.0
    decision_decay: 1.0
    actor_scales:
    - 1.0
learner:
  device: auto
  cuda_graph: false
  threads: 1
  replay_capacity: 1000
  updates_per_step: 0.5
  warmup_steps: 60
  checkpoint_seconds: 600.0
  keep_checkpoints: 2
actors:
  count: 1
  envs: 2
  threads: 1
workers:
  memory_limit_mb: null
  hang_seconds: null
evaluation:
  episodes: 2
  seed: 1000000
  env:
    kwargs: {}
    wrappers: null
    time_limit: null
  cpu_share: 0.15
  workers: null
  final_seconds: 60.0
zoo:
  max_fall_rate: 0.3
  rank_without_falls: false
  keep: 20
curriculum: []
start:
  model: null
  replay: null
  teacher: null
  warmup_updates: 5000
service:
  host: 127.0.0.1
  port: 0
  metrics_port: 0
  advertise: null
  token_file: null
  tls_certificate: null
  tls_key: null
redis:
  address: 127.0.0.1:6379
  password_file: null
  name: default
ray:
  address: null
  cpus_per_worker: 1.0
  token_file: null
  exclude: []
