#!lua
-- Marks a head complete once every shard has its version. Returns the receipt's status.
local head, version = KEYS[1], ARGV[1]

local held, complete = unpack(redis.call('HMGET', head, 'version', 'complete'))
if not held or precedes(held, version) then return 'lost' end
if not same_content(held, version) then return 'superseded' end
if held ~= version or complete == '1' then return 'duplicate' end
redis.call('HSET', head, 'complete', 1)
return 'indexed'
