#!lua flags=no-writes
-- uses index, steps
-- The nearest steps of these sources, by an exact search. Only those of the given ranks count, and
-- of those only the ones whose `first` is among `firsts`, if that is not empty.
local vector, count, sources, ranks, firsts = unpack(ARGV)
local score, found = scorer(index, vector), {}

local function is_wanted(entry)
  if firsts == '' then return true end
  local first = cjson.decode(redis.call('VGETATTR', set_holding(index, entry), entry)).first
  return firsts:find(({[true] = 1, [false] = 0})[first] or first, 1, true)
end

for _, source in ipairs(cjson.decode(sources)) do
  local placement = cjson.decode(redis.call('HGET', shard.placements, source) or '{"steps": []}')
  for position, id in ipairs(placement.steps) do
    local entry = ranks:find(placement.rank, 1, true) and redis.call('HGET', shard.steps, id)
    if entry and is_wanted(entry) then
      table.insert(found, {score = score(entry), entry = entry, source = source, position = position})
    end
  end
end
table.sort(found, function(a, b) return a.score > b.score end)
for i = #found, count + 1, -1 do found[i] = nil end
return found_steps(found)
