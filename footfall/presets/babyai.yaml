# PPO on a BabyAI level; --env chooses another. Needs the minigrid extra.
env: BabyAI-GoToObj-v0
until_return: 0.9  # an episode earns 1 − 0.9 × the share of its time limit that it used
minutes: 10

algorithm:
  name: ppo
  discount: 0.95  # episodes are short, and at 0.99 a wasted step costs too little to notice
  epochs: 4

evaluation:
  episodes: 100  # each seed is another room
