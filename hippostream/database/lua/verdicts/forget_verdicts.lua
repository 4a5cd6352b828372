#!lua
-- Of the named entries of one of the verdicts' hashes, removes those below the tenant's floor.
local keys, hash = verdict_keys(), ARGV[1]
for i = 2, #ARGV do
  local held = redis.call('HGET', keys[hash], ARGV[i])
  local entry = held and cjson.decode(held)
  if entry and is_below(keys.floor, digits(entry.logged_at)) then
    if hash == 'verdicts' then count_verdict(keys, entry, -1) end
    redis.call('HDEL', keys[hash], ARGV[i])
  end
end
