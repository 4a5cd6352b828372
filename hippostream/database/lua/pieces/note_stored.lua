#!lua
-- Notes that a run has been stored, by setting each of the given counts to that of its messages.
local pieces, _, unstored = unpack(KEYS)
redis.call('SREM', unstored, ARGV[1])
local held = redis.call('HGET', pieces, 'held')
for i = 2, held and #ARGV or 0 do redis.call('HSET', pieces, ARGV[i], held) end
