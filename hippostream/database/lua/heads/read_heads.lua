#!lua flags=no-writes
-- Takes sources' ids, each followed by its alias. Returns the tenant's floor, and then their heads.
local heads, _, floor, _, forgotten = unpack(KEYS)
local reply = {redis.call('GET', floor) or '0'}
for i = 1, #ARGV, 2 do
  local head = redis.call('HGET', heads, ARGV[i]) or redis.call('HGET', forgotten, ARGV[i + 1])
  table.insert(reply, head or '')
end
return reply
