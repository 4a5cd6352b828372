#!lua flags=no-writes
-- The id, the record and the placement of each of these sources that the shard holds.
local sources, placements, reply = KEYS[1], KEYS[2], {}
for _, source in ipairs(ARGV) do
  local record = redis.call('HGET', sources, source)
  if record then
    table.insert(reply, source)
    table.insert(reply, record)
    table.insert(reply, redis.call('HGET', placements, source))
  end
end
return reply
