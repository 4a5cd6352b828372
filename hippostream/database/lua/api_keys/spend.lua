#!lua
-- Takes from a key's allowance, which is whole again at the time that its field holds.
-- Returns 0; or, having taken nothing, the milliseconds until there is enough for one request.
local MINUTE = 60 * 10 ^ 6
local allowances, id = KEYS[1], ARGV[1]
local price, count, on_credit = MINUTE / tonumber(ARGV[2]), tonumber(ARGV[3]), ARGV[4] == '1'

local time = redis.call('TIME')
local now = time[1] * 10 ^ 6 + time[2]
local whole_at = math.max(tonumber(redis.call('HGET', allowances, id) or 0), now)
local wait = whole_at + price - MINUTE - now
if wait >= 1 and not on_credit then return math.ceil(wait / 1000) end

whole_at = math.floor(whole_at + count * price)
redis.call('HSET', allowances, id, string.format('%d', whole_at))
redis.call('HPEXPIREAT', allowances, string.format('%d', whole_at / 1000 + 1), 'FIELDS', 1, id)
return 0
