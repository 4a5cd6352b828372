#!lua flags=no-writes
-- uses index
-- Returns the nearest elements of each vector set, each followed by its score, as JSON.
local vector, count, effort, found = ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3]), {}
for _, set in ipairs(KEYS) do
  for _, word in ipairs(nearest_in(set, vector, count, effort)) do table.insert(found, word) end
end
return cjson.encode(found)
