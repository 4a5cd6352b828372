#!lua
-- Offers a version to a source's head.
-- Returns {status}, or {'write', the version to write, the shards that must hear of it}.
local head = KEYS[1]
local version, metadata, shard = ARGV[1], ARGV[2], ARGV[3]

local held, held_metadata, complete, shards =
  unpack(redis.call('HMGET', head, 'version', 'metadata', 'complete', 'shards'))
local known = held and same_content(held, version)

if not held or precedes(held, version) or (held == version and precedes(held_metadata, metadata)) then
  redis.call('HSET', head, 'version', version, 'metadata', metadata)
elseif known then
  version = held
else
  return {'superseded'}
end
if known and complete == '1' then return {'duplicate'} end

shards = shards or ''
if not (' ' .. shards):find(' ' .. shard .. ' ', 1, true) then shards = shards .. shard .. ' ' end
redis.call('HSET', head, 'shard', shard, 'shards', shards, 'complete', 0)
return {'write', version, shards}
