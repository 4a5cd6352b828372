"""What the workers and the client share of Kafka."""
