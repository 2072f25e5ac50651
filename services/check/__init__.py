"""`footfall check`: what an env is like, and what a run on it will cost."""
