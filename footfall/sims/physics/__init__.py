"""Physical parameters of MuJoCo envs, and batched rollouts under them."""
