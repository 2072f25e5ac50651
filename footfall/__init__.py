"""footfall: distributed actor-learner training for simulated bodies."""
