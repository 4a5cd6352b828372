#!lua flags=no-writes
-- ARGV has each server's run id, and its count of evicted keys.
-- Returns whether a count is not the one that was noted, and whether the live generation is damaged.
local generations, evictions = unpack(KEYS)

local has_news = 0
for i = 1, #ARGV, 2 do
  if ARGV[i + 1] ~= (redis.call('HGET', evictions, ARGV[i]) or '0') then has_news = 1 end
end
local held = redis.call('GET', generations)
return {has_news, held and redis.call('HEXISTS', evictions, cjson.decode(held).live.name) or 0}
