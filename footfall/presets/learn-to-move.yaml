# The NeurIPS 2019 challenge, by the method of the `prosthetics` preset.
# The stages, their weights, goals and budgets are footfall's own, and are not tuned.
preset: prosthetics
env:
  id: footfall/LearnToMove-v0
  kwargs: {shaping: tracking}

curriculum:
  - name: straight ahead
    env: {kwargs: {difficulty: 1, velocity_weight: 3, effort_weight: 0.2}}
    until: {shaping_reward: 8000, fall_rate: 0.2}
    steps: 10_000_000
  - name: within 90 degrees
    env: {kwargs: {difficulty: 2, velocity_weight: 3, effort_weight: 0.5}}
    until: {shaping_reward: 8000, fall_rate: 0.1}
    steps: 20_000_000
  - name: anywhere
    env: {kwargs: {difficulty: 3, velocity_weight: 3, effort_weight: 1}}
    steps: 50_000_000
