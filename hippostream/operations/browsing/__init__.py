"""What a memory holds, as people look it up. Nothing here changes it."""
