#!lua flags=no-writes
-- For each prefix: the numbers of the suffixes with which it is in a sorted set, as JSON.
local key, suffixes, found = KEYS[1], cjson.decode(ARGV[2]), {}
for i, prefix in ipairs(cjson.decode(ARGV[1])) do
  found[i] = {}
  if redis.call('ZLEXCOUNT', key, '[' .. prefix, '(' .. prefix .. '\255') > 0 then
    local members = {}
    for n, suffix in ipairs(suffixes) do members[n] = prefix .. suffix end
    for n, is_held in ipairs(redis.call('ZMSCORE', key, unpack(members))) do
      if is_held then table.insert(found[i], n - 1) end
    end
  end
end
return cjson.encode(found)
