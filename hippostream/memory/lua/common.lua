-- Put in front of every script.

local ID_LENGTH = 32
local INSERTION_EFFORT = 100
local WRONG_DIMENSIONS = 'the vector does not have the dimensions of the index'
local CORRECT = '0' -- the rank of a correct source; see OUTCOME_RANKS in source.py

-- Lua's own `<` on strings follows the server's locale.
local function precedes(a, b)
  for i = 1, math.min(#a, #b) do
    if a:byte(i) ~= b:byte(i) then return a:byte(i) < b:byte(i) end
  end
  return #a < #b
end

-- A version is 15 digits of time, then the content's hash.
local function same_content(a, b)
  return a:sub(16) == b:sub(16)
end

local function shard_keys()
  return {
    vectors = KEYS[1], sources = KEYS[2], placements = KEYS[3], steps = KEYS[4],
    holders = KEYS[5], members = KEYS[6], offsets = KEYS[7],
  }
end

local function graph_keys()
  return {
    documents = KEYS[1], filings = KEYS[2], passages = KEYS[3], mentions = KEYS[4],
    relations = KEYS[5], subjects = KEYS[6], passage_vectors = KEYS[7], subject_vectors = KEYS[8],
    triple_vectors = KEYS[9], offsets = KEYS[10],
  }
end

-- An empty record says that the source is no longer on this shelf.
local function keep_record(records, source, record)
  if record ~= '' then
    redis.call('HSET', records, source, record)
  else
    redis.call('HDEL', records, source)
  end
end

local function note_offset(offsets, partition, offset)
  if tonumber(offset) > tonumber(redis.call('HGET', offsets, partition) or -1) then
    redis.call('HSET', offsets, partition, offset)
  end
end

local function fits(vectors, vector)
  return redis.call('EXISTS', vectors) == 0 or #vector == 4 * redis.call('VDIM', vectors)
end

-- `holders` and `members` are sorted sets of pairs, each a prefix followed by hexadecimal text.
local function with_prefix(key, prefix, count)
  return redis.call('ZRANGEBYLEX', key, '[' .. prefix, '(' .. prefix .. 'g', 'LIMIT', 0, count)
end

-- Of the steps that share an index entry, the one with the best outcome: step, rank, source.
local function best_holder(shard, entry)
  local best_step, best_rank, best_source
  for _, member in ipairs(with_prefix(shard.members, entry, -1)) do
    local step = member:sub(ID_LENGTH + 1)
    local holder = with_prefix(shard.holders, step, 1)[1]
    local rank = holder:sub(ID_LENGTH + 1, ID_LENGTH + 1)
    if not best_rank or precedes(rank, best_rank) then
      best_step, best_rank, best_source = step, rank, holder:sub(ID_LENGTH + 2)
    end
    if rank == CORRECT then break end
  end
  return best_step, best_rank, best_source
end
