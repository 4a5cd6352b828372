#!lua flags=no-writes
-- uses index, steps
-- A step's vector, or nothing if the step has gone.
local entry = redis.call('HGET', shard.steps, ARGV[1])
return entry and vector_in_hex(index, entry)
