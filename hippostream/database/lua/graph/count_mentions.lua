#!lua flags=no-writes
-- uses graph
-- For each entity two numbers, in one list of JSON: the passages that hold it, and those of them
-- that are about it.
local mentions, counts = graph.mentions, {}
local first_role_not_about = ARGV[2]

for i, entity in ipairs(cjson.decode(ARGV[1])) do
  local from = '[' .. entity .. '\0'
  local all = redis.call('ZLEXCOUNT', mentions, from, '(' .. entity .. '\1')
  local to = '(' .. entity .. '\0' .. first_role_not_about
  counts[2 * i - 1], counts[2 * i] = all, all > 0 and redis.call('ZLEXCOUNT', mentions, from, to) or 0
end
return cjson.encode(counts)
