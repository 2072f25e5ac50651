"""Simulators, as Gymnasium envs."""
