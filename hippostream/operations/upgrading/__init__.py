"""What a memory of an earlier storage format needs, beyond a rebuild."""
