#!lua
-- Replaces the generations, unless they have changed since they were read. Returns 1 if it did.
local generations, applied, replayed, announced = unpack(KEYS)
local live, next, offered = unpack(ARGV)
if not are_current(generations, live, next) then return 0 end

local new = cjson.decode(offered)
if new.live.name == next then
  local offsets = redis.call('HGETALL', replayed)
  for i = 1, #offsets, 2 do
    local is_export = offsets[i]:find('/')
    if not is_export and tonumber(offsets[i + 1]) > tonumber(redis.call('HGET', applied, offsets[i]) or 0) then
      redis.call('HSET', applied, offsets[i], offsets[i + 1])
    end
  end
elseif new.live.name ~= live then
  redis.call('DEL', applied)
end
redis.call('DEL', replayed, announced)
redis.call('SET', generations, offered)
return 1
