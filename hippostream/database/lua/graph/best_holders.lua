#!lua flags=no-writes
-- uses graph
-- Returns the passages that hold the greatest weight of these terms, each with that weight, as JSON.
-- They are of any document, or of those that are listed.
local weights, count, among = cjson.decode(ARGV[1]), tonumber(ARGV[2]), cjson.decode(ARGV[3])
local admitted = among ~= cjson.null and {}
for _, source in ipairs(admitted and among or {}) do
  for _, id in ipairs(passages_of(source)) do admitted[id] = true end
end

local held, ids = {}, {}
for term, weight in pairs(weights) do
  local mentions = redis.call('ZRANGEBYLEX', graph.mentions, '[' .. term .. '\0', '(' .. term .. '\1')
  for _, mention in ipairs(mentions) do
    local id = mention:sub(#term + 3)
    if not held[id] and (not admitted or admitted[id]) then table.insert(ids, id) end
    held[id] = (held[id] or 0) + weight
  end
end

-- Sorting them all would take longer than reading them did.
local best = {}
local function beats(a, b) return held[a] > held[b] or (held[a] == held[b] and precedes(a, b)) end
for _, id in ipairs(ids) do
  local place = #best + 1
  while place > 1 and beats(id, best[place - 1]) do place = place - 1 end
  if place <= count then table.insert(best, place, id) end
  best[count + 1] = nil
end
for place, id in ipairs(best) do best[place] = {id, held[id]} end
return cjson.encode(best)
