#!lua
-- Puts an id at its time on a list of things that expire, and takes off some that have.
local list, id, time, now, ttl = KEYS[1], ARGV[1], ARGV[2], tonumber(ARGV[3]), tonumber(ARGV[4])
local MOST_TAKEN_OFF = 1000

-- Nothing on the list outlives the list, whatever time to live it came with.
ttl = math.max(ttl, redis.call('TTL', list))
local expired = math.min(redis.call('ZCOUNT', list, 0, digits(now - 1000 * ttl)), MOST_TAKEN_OFF)
if expired > 0 then redis.call('ZREMRANGEBYRANK', list, 0, expired - 1) end
redis.call('ZADD', list, 'GT', time, id)
redis.call('EXPIRE', list, ttl)
