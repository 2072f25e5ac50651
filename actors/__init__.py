"""The role that steps simulators."""
