"""The closed loop: an agent works in made-up worlds, and learns from its own earlier runs."""
