#!lua
-- Keeps the latest pardon of an item, muting of a target or revision of a lesson's field.
-- Returns a status.
local keys, offered, hash, name = verdict_keys(), unpack(ARGV)
local new = cjson.decode(offered)

if is_below(keys.floor, digits(new.logged_at)) then return 'retracted' end
local held = redis.call('HGET', keys[hash], name)
if held then
  local old = cjson.decode(held)
  if not precedes(digits(old.time) .. held, digits(new.time) .. offered) then
    note_loser(keys, old, new)
    return 'duplicate'
  end
  note_loser(keys, new, old)
end
redis.call('HSET', keys[hash], name, offered)
return 'applied'
