"""The query worker: problems from Kafka to answers."""
