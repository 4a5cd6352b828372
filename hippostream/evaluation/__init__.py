"""Measures what the memory gains on a user's own problems."""
