"""Stored text, made ready for the console. It goes as a tree, never as markup, so it stays text."""
