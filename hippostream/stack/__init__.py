"""The local stack: real Kafka, real Redis and the workers, without Docker or root."""
