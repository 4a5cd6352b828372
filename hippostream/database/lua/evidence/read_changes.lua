#!lua flags=no-writes
-- uses changes
-- Returns the id of the latest change, and the topics of those after the given one if all are known.
-- An empty id stands for a time when there was none.
local changes, cursor = KEYS[1], ARGV[1]
local last = redis.call('XREVRANGE', changes, '+', '-', 'COUNT', 1)[1]
local latest = last and last[1] or ''
if not cursor then return {latest} end
if cursor == latest then return {latest, {}} end

local entries = redis.call('XRANGE', changes, cursor == '' and '-' or cursor, '+')
local is_whole = #entries < MOST_CHANGES
if cursor ~= '' then is_whole = #entries > 0 and table.remove(entries, 1)[1] == cursor end
local topics = {}
for i, entry in ipairs(entries) do
  topics[i] = entry[2][2]
  is_whole = is_whole and topics[i] ~= EVERYTHING
end
return is_whole and {latest, topics} or {latest}
