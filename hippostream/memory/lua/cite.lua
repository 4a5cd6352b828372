#!lua
-- Notes that an answer cites a source, for as long as answers are kept.
local citing, problem, now, ttl = KEYS[1], ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3])
-- Workers may differ in how long they keep answers, and the longest must hold.
ttl = math.max(ttl, redis.call('TTL', citing))
redis.call('ZREMRANGEBYSCORE', citing, '-inf', digits(math.max(now - 1000 * ttl, 0)))
redis.call('ZADD', citing, ARGV[2], problem)
redis.call('EXPIRE', citing, ttl)
