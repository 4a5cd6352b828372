#!lua flags=no-writes
-- uses index
-- Returns how many elements of a vector set were sought by their own vectors, and how many of
-- them were found. Those that routine cuts off are few, so the sample is of the ones that an exact
-- search finds furthest from a random element.
local set, count = KEYS[1], ARGV[1]
local SAME_SCORE, EFFORT = 0.995, 200

local element = redis.call('VRANDMEMBER', set)
if not element then return {0, 0} end
local opposite = redis.call('VEMB', set, element)
for i, value in ipairs(opposite) do opposite[i] = struct.pack('<f', -value) end

local furthest, found = redis.call('VSIM', set, 'FP32', table.concat(opposite), 'COUNT', count, 'TRUTH'), 0
for _, sought in ipairs(furthest) do
  local nearest = nearest_in(set, packed_vector(set, sought), 1, EFFORT)
  if tonumber(nearest[2] or 0) >= SAME_SCORE then found = found + 1 end
end
return {#furthest, found}
