"""The role that keeps the replay and updates the model."""
