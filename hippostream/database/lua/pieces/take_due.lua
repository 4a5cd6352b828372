#!lua
-- Takes some of the runs that are due. Each is due again when the lease ends, unless it is released.
local due, now, most, lease = KEYS[1], unpack(ARGV)
local runs = redis.call('ZRANGEBYSCORE', due, '-inf', now, 'LIMIT', 0, most)
for _, run in ipairs(runs) do redis.call('ZADD', due, lease, run) end
return runs
