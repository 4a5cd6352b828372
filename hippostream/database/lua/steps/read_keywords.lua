#!lua flags=no-writes
-- As JSON: the number of sources, and for each keyword {how many hold it, the first of them}.
local keywords, count, found = KEYS[1], ARGV[1], {}
for i = 2, #ARGV do
  local first, last = '[' .. ARGV[i] .. '\0', '(' .. ARGV[i] .. '\1'
  local sources = redis.call('ZRANGEBYLEX', keywords, first, last, 'LIMIT', '0', count)
  for n = 1, #sources do sources[n] = sources[n]:sub(#ARGV[i] + 2) end
  local are_all = #sources < tonumber(count)
  found[i - 1] = {are_all and #sources or redis.call('ZLEXCOUNT', keywords, first, last), sources}
end
return cjson.encode({redis.call('HLEN', KEYS[2]), found})
