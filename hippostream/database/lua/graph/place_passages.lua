#!lua
-- uses index, graph, placing
-- Places a document's passages. One that was staged comes again with its id alone.
local mode, source, revision, record = unpack(ARGV, 1, 4)
local passages = {}
for i = 5, #ARGV, 3 do
  table.insert(passages, {id = ARGV[i], record = ARGV[i + 1], vectors = ARGV[i + 2]})
end

local WORD = 4 -- the role; see text/entities.py

-- All that a passage writes follows from its record alone, and so does all that it takes back.
local function change_links(command, id, passage)
  local mentions, relations = {}, {}
  for entity, role in pairs(passage.entities) do table.insert(mentions, entity .. '\0' .. role .. id) end
  for _, keyword in ipairs(passage.keywords or {}) do table.insert(mentions, keyword .. '\0' .. WORD .. id) end
  for _, ends in ipairs(passage.relations) do
    table.insert(relations, ends[1] .. '\0' .. ends[2] .. '\0' .. id)
    table.insert(relations, ends[2] .. '\0' .. ends[1] .. '\0' .. id)
  end
  change_members(command, graph.mentions, mentions)
  change_members(command, graph.relations, relations)
end

-- A passage's vectors come in one string: its own, its subject's, then one for each relation.
local function nth_vector(new, n)
  local size = #new.vectors / (2 + #new.passage.relations)
  return new.vectors:sub((n - 1) * size + 1, n * size)
end

local function add(new)
  local id, passage = new.id, new.passage
  add_vector(index, nth_vector(new, 1), id, true)
  if passage.subject ~= '' and redis.call('HINCRBY', graph.subjects, passage.subject, 1) == 1 then
    add_vector({graph.subject_vectors}, nth_vector(new, 2), passage.subject)
  end
  for n = 1, #passage.relations do
    add_vector({graph.triple_vectors}, nth_vector(new, 2 + n), id .. ':' .. (n - 1))
  end
  change_links('ZADD', id, passage)
end

-- Returns the ids of all, and of those that are new.
local function write_passages()
  local ids, added = {}, {}
  for position, new in ipairs(passages) do
    if new.passage then
      add(new)
      table.insert(added, new.id)
    end
    -- A known one may have moved in the text.
    if new.record ~= '' then redis.call('HSET', graph.passages, new.id, new.record) end
    ids[position] = new.id
  end
  return ids, added
end

local items = {}

function items.refusal()
  for _, new in ipairs(passages) do
    if redis.call('HEXISTS', graph.passages, new.id) == 0 then
      if new.vectors == '' then return 0 end
      new.passage = cjson.decode(new.record)
      if not fits(index, nth_vector(new, 1)) then return redis.error_reply(WRONG_DIMENSIONS) end
    end
  end
end

function items.stage()
  return (select(2, write_passages()))
end

function items.replace(old)
  local ids, kept, left = (write_passages()), {}, {}
  for _, id in ipairs(ids) do kept[id] = true end
  for _, id in ipairs(old and old.passages or {}) do
    if not kept[id] then table.insert(left, id) end
  end
  keep_filing(graph.filings, source, {revision = revision, passages = ids}, record)
  keep_record(graph.documents, source, record)
  return ids, left
end

function items.remove(id)
  local passage = cjson.decode(redis.call('HGET', graph.passages, id))
  redis.call('HDEL', graph.passages, id)
  remove_vector(index, id)
  if passage.subject ~= '' and redis.call('HINCRBY', graph.subjects, passage.subject, -1) == 0 then
    redis.call('HDEL', graph.subjects, passage.subject)
    redis.call('VREM', graph.subject_vectors, passage.subject)
  end
  for n = 1, #passage.relations do redis.call('VREM', graph.triple_vectors, id .. ':' .. (n - 1)) end
  change_links('ZREM', id, passage)
end

return place_in_parts(mode, source, revision, graph, items)
