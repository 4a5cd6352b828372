#!lua flags=no-writes
-- Finds the newest sources below a position that are on one list of each condition.
-- Returns their positions, and the position below which there may be more, or ''.
local lists, conditions, below, count = KEYS[4], cjson.decode(ARGV[1]), ARGV[2], tonumber(ARGV[3])
local MOST_READS = 2000
local reads, tops = 0, {}

-- A condition's highest position up to a bound. A list is read again only when the bound passes it.
local function highest(condition, bound, is_inclusive)
  local best
  for _, name in ipairs(condition) do
    local top = tops[name]
    if top == nil or (top and (precedes(bound, top) or (top == bound and not is_inclusive))) then
      local from = (is_inclusive and '[' or '(') .. name .. bound
      local member = redis.call('ZREVRANGEBYLEX', lists, from, '(' .. name, 'LIMIT', 0, 1)[1]
      top = member and member:sub(#name + 1) or false
      tops[name], reads = top, reads + 1
    end
    if top and (not best or precedes(best, top)) then best = top end
  end
  return best
end

-- Each condition skips to where the one before it stands, so the rarest sets the pace.
local found, candidate = {}, highest(conditions[1], below, false)
while candidate do
  local lowest = candidate
  for _, condition in ipairs(conditions) do
    lowest = lowest and highest(condition, lowest, true)
  end
  if lowest == candidate then
    if #found == count then return {found, found[count]} end
    table.insert(found, candidate)
    lowest = highest(conditions[1], candidate, false)
  end
  if lowest and reads >= MOST_READS then return {found, candidate} end
  candidate = lowest
end
return {found, ''}
