"""Trajectories and documents from the files that people have."""
