# MT10, with the replay seeded from Meta-World's scripted experts.
preset: mt10

start: {experts: true}

learner:
  warmup_steps: 100000
