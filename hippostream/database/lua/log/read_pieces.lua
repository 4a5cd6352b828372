#!lua
-- Returns whether a worker has had a piece lately, and then the state of each piece that is named.
-- One that waits is kept only for as long as somebody asks after it.
local waiting, taken = unpack(KEYS)
local lifetime, found = tonumber(ARGV[1]), {redis.call('EXISTS', taken)}

for i = 2, #ARGV do
  local left = redis.call('HPTTL', waiting, 'FIELDS', 1, ARGV[i])[1]
  if 0 <= left and left < lifetime / 2 then redis.call('HPEXPIRE', waiting, lifetime, 'FIELDS', 1, ARGV[i]) end
  table.insert(found, left >= 0 and 'waiting' or redis.call('HGET', taken, ARGV[i]) or 'dropped')
end
return found
