#!lua
-- Replaces a source's head, unless it or the tenant's floor has changed since they were read.
local heads, ages, floor, lists, forgotten = unpack(KEYS)
local source, alias, read, floor_read, head, is_nameless, time, unlisted, listed = unpack(ARGV)

local held = redis.call('HGET', heads, source) or redis.call('HGET', forgotten, alias)
if (held or '') ~= read then return 0 end
if tonumber(redis.call('GET', floor) or 0) ~= tonumber(floor_read) then return 0 end
keep_record(heads, source, is_nameless == '0' and head or '')
keep_record(forgotten, alias, is_nameless == '1' and head or '')
if time ~= '' then redis.call('ZADD', ages, time, source) else redis.call('ZREM', ages, source) end
for entry in unlisted:gmatch('%x+') do redis.call('ZREM', lists, entry .. source) end
for entry in listed:gmatch('%x+') do redis.call('ZADD', lists, 0, entry .. source) end
return 1
