"""`footfall/Robot-v0`: a user's own MuJoCo XML and reward function as an env."""
