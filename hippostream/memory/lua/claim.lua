#!lua
-- Offers a version to a source's head.
-- Returns {status}, or {'write', the version to write, the shelves that must hear of it}.
local head = KEYS[1]
local version, metadata, shelf = ARGV[1], ARGV[2], ARGV[3]

local held, held_metadata, complete, shelves =
  unpack(redis.call('HMGET', head, 'version', 'metadata', 'complete', 'shelves'))
local known = held and same_content(held, version)

if not held or precedes(held, version) or (held == version and precedes(held_metadata, metadata)) then
  redis.call('HSET', head, 'version', version, 'metadata', metadata)
elseif known then
  version = held
else
  return {'superseded'}
end
if known and complete == '1' then return {'duplicate'} end

shelves = shelves or ''
if not (' ' .. shelves):find(' ' .. shelf .. ' ', 1, true) then shelves = shelves .. shelf .. ' ' end
redis.call('HSET', head, 'shelf', shelf, 'shelves', shelves, 'complete', 0)
return {'write', version, shelves}
