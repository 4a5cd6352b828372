#!lua
-- A run is no longer due, unless it has had a piece or another lease in the meantime.
local due, run, lease = KEYS[1], unpack(ARGV)
if tonumber(redis.call('ZSCORE', due, run)) == tonumber(lease) then redis.call('ZREM', due, run) end
