"""The NeurIPS 2018 and 2019 walking challenges, on OpenSim.

Axes are OpenSim's: x forward, y up, z to the right. A vector in the ground plane is the complex
number x − iz (forward + i × left), so that a turn to the left is a positive phase.
"""
