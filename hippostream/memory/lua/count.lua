#!lua flags=no-writes
-- Returns a shard's {trajectories, steps, index entries}.
local shard = shard_keys()
return {
  redis.call('HLEN', shard.sources), redis.call('HLEN', shard.steps), redis.call('VCARD', shard.vectors),
}
