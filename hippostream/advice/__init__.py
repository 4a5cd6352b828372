"""Advice to another's agent: the moment of its run, the lessons that bear on it, and their text."""
