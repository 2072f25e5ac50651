# One Meta-World task with a hidden goal: 50 goals to train on, and 50 others that are only scored.
# --set env.task=push-v3 chooses another task. Needs the metaworld extra.
preset: mt10
env:
  id: Meta-World/ML1
  task: reach-v3

algorithm: {task_heads: false}

evaluation:
  episodes: 100  # each goal once
