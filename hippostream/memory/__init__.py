"""Splitting, deduplication, the Redis store and recall. Nothing here knows of Kafka."""
