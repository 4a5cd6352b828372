#!lua flags=no-writes
-- uses index, steps
-- Scores these sources' steps, as rows of {score, entry, source, position}. Only those of the given
-- ranks count, and of those only the ones whose `first` is among `firsts`, if that is not empty.
local vector, sources, ranks, firsts = unpack(ARGV)

local function is_wanted(entry)
  if firsts == '' then return true end
  local first = cjson.decode(redis.call('VGETATTR', set_holding(index, entry), entry)).first
  return firsts:find(({[true] = 1, [false] = 0})[first] or first, 1, true)
end

return search_among(index, vector, cjson.decode(sources), function(source)
  local placement, rows = cjson.decode(redis.call('HGET', shard.placements, source) or '{}'), {}
  for position, id in ipairs(placement.steps or {}) do
    local entry = ranks:find(placement.rank, 1, true) and redis.call('HGET', shard.steps, id)
    if entry and is_wanted(entry) then table.insert(rows, {entry, source, position - 1}) end
  end
  return rows
end)
