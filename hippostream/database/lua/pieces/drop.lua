#!lua
-- Drops all the pieces of a run.
local pieces, growing, unstored = unpack(KEYS)
redis.call('UNLINK', pieces)
redis.call('ZREM', growing, ARGV[1])
redis.call('SREM', unstored, ARGV[1])
