#!lua
-- Takes the runs with these ids out of a link.
local link, runs = KEYS[1], {}
for _, run in ipairs(ARGV) do runs[run] = true end
local fields = redis.call('HGETALL', link)
for i = 1, #fields, 2 do
  if runs[fields[i]:match('^waiting:(.*)') or fields[i + 1]] then redis.call('HDEL', link, fields[i]) end
end
