#!lua
-- uses index, steps, placing
-- Places a trajectory's steps.
local mode, source, revision, rank, record, keywords, closeness = unpack(ARGV, 1, 7)
local steps = {}
for i = 8, #ARGV, 4 do
  table.insert(steps, {id = ARGV[i], bucket = ARGV[i + 1], first = ARGV[i + 2], vector = ARGV[i + 3]})
end

local MOST_ENTRIES_COMPARED = 16

-- The second half of a vector is the step's own. Within a bucket the first halves are the same.
local function step_cosine(entry, vector)
  local held = redis.call('VEMB', set_holding(index, entry), entry)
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

-- A step that is `alone` has just made its entry, which therefore has the source's rank.
local function add_step(step)
  local entry = close_entry(step) or step.bucket .. step.id:sub(#step.bucket + 1)
  step.alone = not with_prefix(shard.members, entry, 1)[1]
  if step.alone then
    local attributes = cjson.encode({first = tonumber(step.first), rank = tonumber(rank)})
    add_vector(index, step.vector, entry, true, attributes)
  end
  redis.call('HSET', shard.steps, step.id, entry)
  redis.call('ZADD', shard.members, 0, entry .. step.id)
  return entry
end

local function hold(step, its_rank)
  local entry = redis.call('HGET', shard.steps, step.id) or add_step(step)
  redis.call('ZADD', shard.holders, 0, step.id .. its_rank .. source)
  return entry
end

local function refresh(entry)
  local _, best_rank = best_holder(entry)
  if not best_rank then return remove_vector(index, entry) end
  local set = set_holding(index, entry)
  local attributes = cjson.decode(redis.call('VGETATTR', set, entry))
  if attributes.rank ~= tonumber(best_rank) then
    attributes.rank = tonumber(best_rank)
    redis.call('VSETATTR', set, entry, cjson.encode(attributes))
  end
end

-- A run that grows keeps nearly all its keywords, so only the difference is written.
local function post(command, words, except)
  local members, stays = {}, {}
  for word in except:gmatch('[^ ]+') do stays[word] = true end
  for word in words:gmatch('[^ ]+') do
    if not stays[word] then table.insert(members, word .. '\0' .. source) end
  end
  change_members(command, shard.keywords, members)
end

local function replace_keywords()
  local held = redis.call('HGET', shard.keyword_filings, source) or ''
  if held == keywords then return end
  post('ZREM', held, keywords)
  post('ZADD', keywords, held)
  keep_record(shard.keyword_filings, source, keywords)
end

local items = {}

function items.refusal()
  for _, step in ipairs(steps) do
    if step.vector == '' then
      if redis.call('HEXISTS', shard.steps, step.id) == 0 then return 0 end
    elseif not fits(index, step.vector) then
      return redis.error_reply(WRONG_DIMENSIONS)
    end
  end
end

function items.stage()
  local ids = {}
  for position, step in ipairs(steps) do
    hold(step, SPARE)
    ids[position] = step.id
  end
  return ids
end

function items.replace(old)
  local ids, entries, kept, left = {}, {}, {}, {}
  for position, step in ipairs(steps) do
    local entry = hold(step, rank)
    ids[position], kept[step.id] = step.id, true
    if not step.alone then
      redis.call('ZREM', shard.holders, step.id .. SPARE .. source)
      table.insert(entries, entry)
    end
  end
  for _, id in ipairs(old and old.steps or {}) do
    if not kept[id] then
      hold({id = id}, SPARE)
      table.insert(left, id)
    end
    if not kept[id] or old.rank ~= rank then redis.call('ZREM', shard.holders, id .. old.rank .. source) end
  end
  for _, entry in ipairs(entries) do refresh(entry) end
  replace_keywords()
  keep_filing(shard.placements, source, {revision = revision, rank = rank, steps = ids}, record)
  keep_record(shard.sources, source, record)
  return ids, left
end

function items.remove(id)
  local entry = redis.call('HGET', shard.steps, id)
  redis.call('ZREM', shard.holders, id .. SPARE .. source)
  if not with_prefix(shard.holders, id, 1)[1] then
    redis.call('HDEL', shard.steps, id)
    redis.call('ZREM', shard.members, entry .. id)
  end
  refresh(entry)
end

local keys = {floor = shard.floor, filings = shard.placements, spare = shard.spare}
return place_in_parts(mode, source, revision, keys, items)
