"""What every role shares: settings, records, the policy and the model file."""
