#!lua flags=no-writes
-- uses index
-- Scores these runs' tasks, as rows of {score, the task's term}.
local _, filings, _, task_vectors, _, _, task_crowd = unpack(KEYS)
return search_among({task_vectors, task_crowd}, ARGV[1], cjson.decode(ARGV[2]), function(source)
  local task = cjson.decode(redis.call('HGET', filings, source) or '{}').task
  return {task and {task}}
end)
