#!lua
-- Replaces a source's head, unless it or the tenant's floor has changed since they were read.
local heads, ages, floor, lists = unpack(KEYS)
local source, read, floor_read, head, time, unlisted, listed = unpack(ARGV)

if (redis.call('HGET', heads, source) or '') ~= read then return 0 end
if tonumber(redis.call('GET', floor) or 0) ~= tonumber(floor_read) then return 0 end
keep_record(heads, source, head)
if time ~= '' then redis.call('ZADD', ages, time, source) else redis.call('ZREM', ages, source) end
for entry in unlisted:gmatch('%x+') do redis.call('ZREM', lists, entry .. source) end
for entry in listed:gmatch('%x+') do redis.call('ZADD', lists, 0, entry .. source) end
return 1
