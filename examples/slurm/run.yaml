env: Humanoid-v5
steps: 2e7 # of the whole run. `minutes` would begin anew in each job
