"""The role that scores checkpoints and keeps the zoo."""
