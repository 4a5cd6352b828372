#!lua
-- Finds the run that a request goes on with. Returns its id and 1, or else the id of the run that it
-- branches off from and 0, or nothing. Runs that have been alike so far share a link.
-- A request that only looks leaves the run waiting.
local link, request, now, ttl = KEYS[1], 'request:' .. ARGV[1], tonumber(ARGV[2]), ARGV[3]
local exact, LATELY, MOST_READ = ARGV[4], 60000, 512
local retried, latest = unpack(redis.call('HMGET', link, request, 'latest'))

-- One that is exactly alike comes before a retry, and that before one that is only roughly so. Among
-- equals it is the first of those that came here lately. Any other has most likely been abandoned.
local best, best_rank
local fields = redis.call('HRANDFIELD', link, MOST_READ, 'WITHVALUES')
for i = 1, #fields, 2 do
  local run, since, its = fields[i]:match('^waiting:(.*)'), fields[i + 1]:match('^(%d*):?(.*)')
  if run and (its == exact or not retried) then
    since = tonumber(since)
    local rank = (now - since < LATELY and 2 * now - since or since) + (its == exact and now or 0)
    if not best or rank > best_rank then best, best_rank = run, rank end
  end
end
if best and ARGV[5] == 'look' then return {best, 1} end
if best then
  redis.call('HDEL', link, 'waiting:' .. best)
  redis.call('HSET', link, request, best)
  redis.call('HEXPIRE', link, ttl, 'FIELDS', 1, request)
  return {best, 1}
end
if retried then return {retried, 1} end
return latest and {latest, 0} or {}
