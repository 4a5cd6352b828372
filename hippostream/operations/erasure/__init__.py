"""Getting rid of data for good: from the log, and the last of it from Redis."""
