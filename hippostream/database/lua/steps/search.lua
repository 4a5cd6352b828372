#!lua flags=no-writes
-- uses index, steps
-- The nearest entries, each resolved to a step and a source that holds it. With `past_the_crowd`,
-- also those that are only among the nearest of the first vector set.
-- Returns JSON rows of {whether it is of the crowd, score, source, step, vector}, and then each
-- source as read_sources.lua gives it, once: a run's steps are often near together.
local vector, count, filter, past_the_crowd = ARGV[1], tonumber(ARGV[2]), ARGV[3], ARGV[4] == '1'

local LEAST_EFFORT, MOST_EFFORT, FILTER_EFFORT = 200, 4000, 20000
local options = filter ~= '' and {'FILTER', filter, 'FILTER-EF', FILTER_EFFORT} or {}

-- Among a million steps, the least effort finds 83% of the nearest ten, and 2,000 over 95%.
local function effort_for(set)
  local effort = math.min(math.ceil(2 * math.sqrt(redis.call('VCARD', set))), MOST_EFFORT)
  effort = math.max(effort, LEAST_EFFORT)
  -- It counts the steps that pass the filter, and several are visited for each first one.
  return filter:find('.first', 1, true) and math.ceil(effort / 3) or effort
end

local found = {}
for _, set in ipairs(index) do
  local nearest = nearest_in(set, vector, count, effort_for(set), options)
  for i = 1, #nearest, 2 do
    table.insert(found, {set = set, entry = nearest[i], score = tonumber(nearest[i + 1])})
  end
end
table.sort(found, function(a, b) return a.score > b.score end)

local rows, reply, seen = {}, {''}, {}
local function resolve(each, is_of_the_crowd)
  local step, rank, source = best_holder(each.entry)
  if rank == SPARE then return end
  table.insert(rows, {is_of_the_crowd, each.score, source, step, vector_in_hex({each.set}, each.entry)})
  if seen[source] then return end
  seen[source] = true
  table.insert(reply, source)
  table.insert(reply, redis.call('HGET', shard.sources, source))
  table.insert(reply, redis.call('HGET', shard.placements, source))
end

for _, each in ipairs(found) do
  local is_of_the_crowd = each.set == shard.crowd
  local is_nearest = #rows < count or each.score == rows[count][2] -- the caller breaks a tie
  if is_nearest or (past_the_crowd and not is_of_the_crowd) then resolve(each, is_of_the_crowd) end
end
reply[1] = cjson.encode(rows)
return reply
