#!lua
-- Removes the verdict on a problem, if it is still the one that was read. Returns 1 if so.
local keys, problem, read = verdict_keys(), unpack(ARGV)
if redis.call('HGET', keys.verdicts, problem) ~= read then return 0 end
local verdict = cjson.decode(read)
count_verdict(keys, verdict, -1)
note_loser(keys, {logged_at = 0}, verdict)
return redis.call('HDEL', keys.verdicts, problem)
