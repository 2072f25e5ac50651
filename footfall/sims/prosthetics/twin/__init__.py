"""An OpenSim body's fast twin: MuJoCo moves the skeleton, and Numba computes OpenSim's forces."""
