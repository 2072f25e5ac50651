# One policy for Meta-World's ten MT10 tasks. Needs the metaworld extra.
env: Meta-World/MT10

evaluation:
  episodes: 50  # five of each task
