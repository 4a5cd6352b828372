"""From a problem to its answer. Nothing here knows of Kafka."""
