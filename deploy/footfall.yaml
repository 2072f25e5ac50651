# What `docker compose up` trains. Every setting is in docs/config.md.
# Files beside this one reach every worker, so `env: my_module:MyEnv-v0` works from here.

env: HalfCheetah-v5  # or, in place of this line, `preset: prosthetics`

actors:
  count: 1  # edit and save to scale while it runs
