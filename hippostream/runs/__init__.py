"""Chats and agents' runs: from messages in any dialect to steps, each with its state."""
