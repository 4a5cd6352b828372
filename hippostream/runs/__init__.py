"""Chats and agents' runs: formats give parts, and the reader joins those into a typed run."""
