#!lua
-- Notes that a run has come to this point in its conversation, and waits there for its next request.
local link, run, now, ttl, exact = KEYS[1], unpack(ARGV)
redis.call('HSET', link, 'waiting:' .. run, now .. ':' .. exact, 'latest', run)
-- Many runs may open alike and never go on. Each field expires by itself, and the key with the last.
redis.call('HEXPIRE', link, ttl, 'FIELDS', 2, 'waiting:' .. run, 'latest')
