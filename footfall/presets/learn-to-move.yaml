# The NeurIPS 2019 challenge, by the method of the `prosthetics` preset.
# The rewards' weights are the winner's. The stages' goals and budgets are footfall's own.
preset: prosthetics
env:
  id: footfall/LearnToMove-v0
  kwargs: {shaping: tracking}

curriculum:
  - name: straight ahead
    env: {kwargs: {difficulty: 1, penalty_weight: 3}}
    until: {shaping_reward: 8000, fall_rate: 0.2}
    steps: 10_000_000
  - name: within 90 degrees
    env: {kwargs: {difficulty: 2, penalty_weight: 5}}
    until: {shaping_reward: 7000, fall_rate: 0.1}
    steps: 20_000_000
  - name: anywhere
    env: {kwargs: {difficulty: 3, penalty_weight: 2, velocity_weight: 3}}
    steps: 50_000_000
