#!lua flags=no-writes
-- For each topic: how many runs have it, the positions of the latest, and if wanted their
-- observations and facts. Positions that are given stand for all runs, and come newest first.
local facts, _, postings, observations = unpack(KEYS)
local topics, count, with_rows = cjson.decode(ARGV[1]), tonumber(ARGV[2]), ARGV[3] == '1'
local among = ARGV[4] and cjson.decode(ARGV[4])
local TIME_LENGTH = 15

local function latest(topic)
  local positions = {}
  if among then
    local runs = 0
    for _, position in ipairs(among) do
      if redis.call('ZSCORE', postings, topic .. position) then
        runs = runs + 1
        if runs <= count then table.insert(positions, position) end
      end
    end
    return runs, positions
  end
  local first, last = '[' .. topic, '(' .. topic .. 'g'
  for i, posting in ipairs(redis.call('ZREVRANGEBYLEX', postings, last, first, 'LIMIT', 0, count)) do
    positions[i] = posting:sub(#topic + 1)
  end
  return #positions < count and #positions or redis.call('ZLEXCOUNT', postings, first, last), positions
end

local found = {}
for i, topic in ipairs(topics) do
  local runs, positions = latest(topic)
  found[i] = {runs, positions, {}, {}}
  if with_rows and #positions > 0 then
    local sources, fields = {}, {}
    for n, position in ipairs(positions) do
      sources[n] = position:sub(TIME_LENGTH + 1)
      fields[n] = topic .. sources[n]
    end
    found[i][3] = redis.call('HMGET', observations, unpack(fields))
    found[i][4] = redis.call('HMGET', facts, unpack(sources))
  end
end
return found
