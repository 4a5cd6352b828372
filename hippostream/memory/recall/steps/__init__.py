"""Finding steps: by vector and by keyword, and each only once."""
