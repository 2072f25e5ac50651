"""Estimates a body's physical parameters from its motion. Start reading at `fit.py`."""
