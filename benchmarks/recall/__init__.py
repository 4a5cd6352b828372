"""What a recall finds, and what it leaves out."""
