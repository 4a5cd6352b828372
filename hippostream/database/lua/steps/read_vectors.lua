#!lua flags=no-writes
-- uses index, steps
-- Each step's vector, or '' if the step has gone.
local vectors = {}
for i, step in ipairs(ARGV) do
  local entry = redis.call('HGET', shard.steps, step)
  vectors[i] = entry and vector_in_hex(index, entry) or ''
end
return vectors
