"""What Redis holds that is not the memory: API keys, queues and the notes on the log."""
