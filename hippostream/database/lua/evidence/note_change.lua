#!lua
-- uses changes
note_change(KEYS[1], ARGV[1])
