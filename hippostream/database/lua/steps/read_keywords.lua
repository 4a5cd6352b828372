#!lua flags=no-writes
-- As JSON: the number of sources, and for each keyword {how many hold it, the first of them}.
local keywords, count, found = KEYS[1], tonumber(ARGV[2]), {}
for i, keyword in ipairs(cjson.decode(ARGV[1])) do
  local first, last = '[' .. keyword .. '\0', '(' .. keyword .. '\1'
  local total, sources = redis.call('ZLEXCOUNT', keywords, first, last), {}
  if total > 0 and count > 0 then
    sources = redis.call('ZRANGEBYLEX', keywords, first, last, 'LIMIT', 0, count)
    for n = 1, #sources do sources[n] = sources[n]:sub(#keyword + 2) end
  end
  found[i] = {total, sources}
end
return cjson.encode({redis.call('HLEN', KEYS[2]), found})
