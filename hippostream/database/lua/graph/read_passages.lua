#!lua flags=no-writes
-- uses index, graph
-- Of the passages that this shard holds, returns the id, the record and the vector, each on a line.
local lines = {}
for _, id in ipairs(cjson.decode(ARGV[1])) do
  local record = redis.call('HGET', graph.passages, id)
  if record then table.insert(lines, id .. '\n' .. record .. '\n' .. vector_in_hex(index, id)) end
end
return table.concat(lines, '\n')
