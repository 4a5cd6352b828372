"""Reads a call as the actions that it takes, and a result as an outcome."""
