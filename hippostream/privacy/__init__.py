"""Keeps secrets out of what is stored, and one person's data out of what another is told."""
