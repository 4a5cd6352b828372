"""A document's text, as the passages that stand for it."""
