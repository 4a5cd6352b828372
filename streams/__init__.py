"""The stream worker: trajectories from Kafka into the memory."""
