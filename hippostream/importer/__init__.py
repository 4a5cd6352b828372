"""Trajectories from the files that people have."""
