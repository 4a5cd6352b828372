#!lua flags=no-writes
-- Returns those of the given step ids that the shard does not hold.
local shard, unknown = shard_keys(), {}
for _, step in ipairs(ARGV) do
  if redis.call('HEXISTS', shard.steps, step) == 0 then table.insert(unknown, step) end
end
return unknown
