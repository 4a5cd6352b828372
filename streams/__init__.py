"""The stream worker: trajectories and documents from Kafka into the memory."""
