# Ten Meta-World tasks with hidden goals, and five others that are only scored. The policy is not
# told its task. Needs the metaworld extra.
env: Meta-World/ML10

evaluation:
  episodes: 75  # five of each task
