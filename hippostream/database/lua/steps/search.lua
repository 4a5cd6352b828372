#!lua flags=no-writes
-- uses index, steps
-- The nearest entries of each vector set, each resolved to a step and a source that holds it.
-- Returns JSON rows of {whether it is of the crowd, score, source, position, vector}, and then each
-- source's id and record, once: a run's steps are often near together, and its record is long.
local vector, count, filter = ARGV[1], tonumber(ARGV[2]), ARGV[3]

local LEAST_EFFORT, MOST_EFFORT, FILTER_EFFORT = 200, 4000, 20000
local options = filter ~= '' and {'FILTER', filter, 'FILTER-EF', FILTER_EFFORT} or {}

-- Among a million steps, the least effort finds 83% of the nearest ten, and 2,000 over 95%.
local function effort_for(set)
  local effort = math.min(math.ceil(2 * math.sqrt(redis.call('VCARD', set))), MOST_EFFORT)
  effort = math.max(effort, LEAST_EFFORT)
  -- It counts the steps that pass the filter, and several are visited for each first one.
  return filter:find('.first', 1, true) and math.ceil(effort / 3) or effort
end

local positions = {}
local function position_in(source, step)
  if not positions[source] then
    positions[source] = {}
    for position, id in ipairs(cjson.decode(redis.call('HGET', shard.placements, source)).steps) do
      positions[source][id] = position - 1
    end
  end
  return positions[source][step]
end

local rows, reply, seen = {}, {''}, {}
for number, set in ipairs(index) do
  local nearest = nearest_in(set, vector, count, effort_for(set), options)
  for i = 1, #nearest, 2 do
    local entry, score = nearest[i], tonumber(nearest[i + 1])
    local step, rank, source = best_holder(entry)
    if rank ~= SPARE then
      table.insert(rows, {number - 1, score, source, position_in(source, step), vector_in_hex({set}, entry)})
      if not seen[source] then
        seen[source] = true
        table.insert(reply, source)
        table.insert(reply, redis.call('HGET', shard.sources, source))
      end
    end
  end
end
reply[1] = cjson.encode(rows)
return reply
