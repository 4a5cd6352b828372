#!lua flags=no-writes
-- As JSON: the number of sources, and for each keyword {how many hold it, the first of them}.
local keywords, count, found = KEYS[1], tonumber(ARGV[2]), {}
for i, keyword in ipairs(cjson.decode(ARGV[1])) do
  local first, last = '[' .. keyword .. '\0', '(' .. keyword .. '\1'
  local sources = count > 0 and redis.call('ZRANGEBYLEX', keywords, first, last, 'LIMIT', 0, count) or {}
  for n, member in ipairs(sources) do sources[n] = member:sub(#keyword + 2) end
  found[i] = {redis.call('ZLEXCOUNT', keywords, first, last), sources}
end
return cjson.encode({redis.call('HLEN', KEYS[2]), found})
