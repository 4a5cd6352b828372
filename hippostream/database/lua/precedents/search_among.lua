#!lua flags=no-writes
-- uses index
-- Returns the tasks of these runs, each followed by its score, as JSON.
local _, filings, _, task_vectors, _, _, task_crowd = unpack(KEYS)
local score, found, seen = scorer({task_vectors, task_crowd}, ARGV[1]), {}, {}
for _, source in ipairs(cjson.decode(ARGV[2])) do
  local task = cjson.decode(redis.call('HGET', filings, source) or '{}').task
  if task and not seen[task] then
    seen[task] = true
    table.insert(found, task)
    table.insert(found, score(task))
  end
end
return cjson.encode(found)
