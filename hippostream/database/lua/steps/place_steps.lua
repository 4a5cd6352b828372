#!lua
-- Tells a shard: this source is now at this revision, with these steps or with none.
-- Returns 1, or 0 with nothing written when a step that came without a vector is not there,
-- or the tenant has been removed since.
local shard = shard_keys()
local source, revision, rank, record, closeness = unpack(ARGV, 1, 5)
local steps = {}
for i = 6, #ARGV, 3 do
  table.insert(steps, {id = ARGV[i], bucket = ARGV[i + 1], vector = ARGV[i + 2]})
end

local MOST_ENTRIES_COMPARED = 16

-- The second half of a vector is the step's own. Within a bucket the first halves are the same.
local function step_cosine(entry, vector)
  local held = redis.call('VEMB', shard.vectors, entry)
  local dot = 0
  for i = #held / 2 + 1, #held do
    dot = dot + held[i] * struct.unpack('<f', vector, 4 * i - 3)
  end
  return 2 * dot
end

-- An entry's id begins with its bucket, which holds the steps that may be rewordings of each other.
local function close_entry(step)
  local from, to = '[' .. step.bucket, '(' .. step.bucket .. 'g'
  for _ = 1, MOST_ENTRIES_COMPARED do
    local member = redis.call('ZRANGEBYLEX', shard.members, from, to, 'LIMIT', 0, 1)[1]
    if not member then return nil end
    local entry = member:sub(1, ID_LENGTH)
    if step_cosine(entry, step.vector) >= tonumber(closeness) then return entry end
    from = '(' .. entry .. 'g'
  end
end

local function add_step(step, is_first)
  local entry = close_entry(step) or step.bucket .. step.id:sub(#step.bucket + 1)
  -- VADD on an existing element does not reach the append-only file.
  if not with_prefix(shard.members, entry, 1)[1] then
    local attributes = cjson.encode({first = is_first, rank = tonumber(rank)})
    redis.call('VADD', shard.vectors, 'FP32', step.vector, entry,
      'EF', INSERTION_EFFORT, 'SETATTR', attributes)
  end
  redis.call('HSET', shard.steps, step.id, entry)
  redis.call('ZADD', shard.members, 0, entry .. step.id)
  return entry
end

local function release_step(id, holder)
  local entry = redis.call('HGET', shard.steps, id)
  redis.call('ZREM', shard.holders, id .. holder)
  if not with_prefix(shard.holders, id, 1)[1] then
    redis.call('HDEL', shard.steps, id)
    redis.call('ZREM', shard.members, entry .. id)
  end
  return entry
end

local function refresh(entry)
  local _, best_rank = best_holder(shard, entry)
  if not best_rank then return redis.call('VREM', shard.vectors, entry) end
  local attributes = cjson.decode(redis.call('VGETATTR', shard.vectors, entry))
  if attributes.rank ~= tonumber(best_rank) then
    attributes.rank = tonumber(best_rank)
    redis.call('VSETATTR', shard.vectors, entry, cjson.encode(attributes))
  end
end

local function replace(old)
  local ids, kept, touched = {}, {}, {}
  for position, step in ipairs(steps) do
    local entry = redis.call('HGET', shard.steps, step.id) or add_step(step, position == 1)
    redis.call('ZADD', shard.holders, 0, step.id .. rank .. source)
    ids[position], kept[step.id] = step.id, true
    table.insert(touched, entry)
  end
  for _, id in ipairs(old and old.steps or {}) do
    if not kept[id] or old.rank ~= rank then
      table.insert(touched, release_step(id, old.rank .. source))
    end
  end
  local refreshed = {}
  for _, entry in ipairs(touched) do
    if not refreshed[entry] then refresh(entry) end
    refreshed[entry] = true
  end
  keep_filing(shard.placements, source, {revision = revision, rank = rank, steps = ids}, record)
  keep_record(shard.sources, source, record)
end

if is_below(shard.floor, revision) then return 0 end
local placement = filing_of(shard.placements, source)
local old = placement and cjson.decode(placement)
if not old or precedes(old.revision, revision) then
  -- A script that fails keeps its earlier writes, so everything is checked first.
  for _, step in ipairs(steps) do
    if step.vector == '' then
      if redis.call('HEXISTS', shard.steps, step.id) == 0 then return 0 end
    elseif not fits(shard.vectors, step.vector) then
      return redis.error_reply(WRONG_DIMENSIONS)
    end
  end
  replace(old)
end

return 1
