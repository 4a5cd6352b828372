#!lua flags=no-writes
-- uses graph
-- For each entity: {its first mentions, its first relations}, as JSON. The order is that of the
-- members' bytes, so a hub is cut off at the same place whatever arrived first.
local limit, links = ARGV[2], {}

local function first(key, entity)
  local members = redis.call('ZRANGEBYLEX', key, '[' .. entity .. '\0', '(' .. entity .. '\1',
    'LIMIT', 0, limit)
  for i, member in ipairs(members) do members[i] = member:sub(#entity + 2) end
  return members
end

for i, entity in ipairs(cjson.decode(ARGV[1])) do
  links[i] = {first(graph.mentions, entity), first(graph.relations, entity)}
end
return cjson.encode(links)
