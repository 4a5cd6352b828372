"""The facts half of the memory: documents, their passages, and the entities that link them."""
