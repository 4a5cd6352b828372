#!lua flags=no-writes
-- Returns a source's head, and its tenant's floor.
local heads, _, floor, _, forgotten = unpack(KEYS)
local source, alias = unpack(ARGV)
local head = redis.call('HGET', heads, source) or redis.call('HGET', forgotten, alias)
return {head or '', redis.call('GET', floor) or '0'}
