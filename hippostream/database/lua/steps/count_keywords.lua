#!lua flags=no-writes
-- The number of sources, and then how many of them hold each keyword.
local keywords, counts = KEYS[1], {redis.call('HLEN', KEYS[2])}
for i = 1, #ARGV do
  counts[i + 1] = redis.call('ZLEXCOUNT', keywords, '[' .. ARGV[i] .. '\0', '(' .. ARGV[i] .. '\1')
end
return counts
