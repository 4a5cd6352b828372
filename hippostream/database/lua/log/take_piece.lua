#!lua
-- Gives a worker the first piece that waits. It is that worker's until its mark expires.
local waiting, taken = unpack(KEYS)

local first
for _, name in ipairs(redis.call('HKEYS', waiting)) do
  if not first or precedes(name, first) then first = name end
end
if not first then return false end
redis.call('HSETEX', taken, 'PX', ARGV[1], 'FIELDS', 1, first, 'taken')
return redis.call('HGETDEL', waiting, 'FIELDS', 1, first)[1]
