#!lua
-- Adds a piece to those of its run. Returns the run's progress, or nothing if the piece is from
-- before its tenant's removal. A piece's name begins with the time at which its line was opened.
local pieces, growing, unstored, floor = unpack(KEYS)
local source, name, piece, messages = unpack(ARGV)
local logged_at, erases_until, ttl = tonumber(ARGV[5]), tonumber(ARGV[6]), tonumber(ARGV[7])
local ends_at = ARGV[8]
if logged_at < tonumber(redis.call('GET', floor) or 0) then return {} end

local function opened_at(field) return tonumber(field:match('^%d+')) or math.huge end
local function count(field) return tonumber(redis.call('HGET', pieces, field) or 0) end

if redis.call('EXISTS', pieces) == 0 then redis.call('SADD', unstored, source) end
if erases_until > count('erased') then
  for _, field in ipairs(redis.call('HKEYS', pieces)) do
    if opened_at(field) <= erases_until then redis.call('HDEL', pieces, field) end
  end
  redis.call('HSET', pieces, 'erased', ARGV[6])
end
local is_erased = count('erased') > 0 and opened_at(name) <= count('erased')
if not is_erased and redis.call('HSET', pieces, name, piece) == 1 then
  redis.call('HINCRBY', pieces, 'held', messages)
end
if tonumber(ends_at) > count('last_end') then redis.call('HSET', pieces, 'last_end', ends_at) end

local now = tonumber(redis.call('TIME')[1])
redis.call('ZREMRANGEBYSCORE', growing, 0, now - ttl)
redis.call('ZADD', growing, now, source)
for _, key in ipairs({ pieces, growing, unstored }) do redis.call('EXPIRE', key, ttl) end
return { count('held'), count('stored'), count('ended'), count('last_end') }
