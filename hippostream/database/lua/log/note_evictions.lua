#!lua
-- Notes each server's count of evicted keys. If one has evicted since, the generations are damaged.
-- Returns whether the live one is.
local generations, evictions = unpack(KEYS)
local held = cjson.decode(redis.call('GET', generations) or '{}')

for i = 1, #ARGV, 2 do
  local server, count = ARGV[i], ARGV[i + 1]
  if count == '0' then -- it has never evicted, or its statistics were reset
    redis.call('HDEL', evictions, server)
  elseif count ~= redis.call('HGET', evictions, server) then
    redis.call('HSET', evictions, server, count)
    for _, generation in pairs(held) do redis.call('HSET', evictions, generation.name, 'damaged') end
  end
end
return held.live and redis.call('HEXISTS', evictions, held.live.name) or 0
