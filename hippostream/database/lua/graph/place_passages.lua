#!lua
-- Tells a shard: this source is now at this revision, with these passages or with none.
-- Returns 1, or 0 with nothing written when a passage that came without vectors is not there,
-- or the tenant has been removed since.
local graph = graph_keys()
local source, revision, record = unpack(ARGV, 1, 3)
local passages = {}
for i = 4, #ARGV, 3 do
  table.insert(passages, {id = ARGV[i], record = ARGV[i + 1], vectors = ARGV[i + 2]})
end

local ARGUMENTS_A_CALL = 2000

-- All that a passage writes follows from its record alone, and so does all that it takes back.
local function change_links(command, id, passage)
  local links = {[graph.mentions] = {}, [graph.relations] = {}}
  local function link(key, member)
    if command == 'ZADD' then table.insert(links[key], '0') end
    table.insert(links[key], member)
  end
  for entity, role in pairs(passage.entities) do
    link(graph.mentions, entity .. '\0' .. role .. id)
  end
  for _, ends in ipairs(passage.relations) do
    link(graph.relations, ends[1] .. '\0' .. ends[2] .. '\0' .. id)
    link(graph.relations, ends[2] .. '\0' .. ends[1] .. '\0' .. id)
  end
  for key, arguments in pairs(links) do
    for i = 1, #arguments, ARGUMENTS_A_CALL do
      redis.call(command, key, unpack(arguments, i, math.min(i + ARGUMENTS_A_CALL - 1, #arguments)))
    end
  end
end

-- A passage's vectors come in one string: its own, its subject's, then one for each relation.
local function nth_vector(new, n)
  local size = #new.vectors / (2 + #new.passage.relations)
  return new.vectors:sub((n - 1) * size + 1, n * size)
end

local function add(new)
  local function insert(vectors, n, element)
    redis.call('VADD', vectors, 'FP32', nth_vector(new, n), element, 'EF', INSERTION_EFFORT)
  end
  local id, passage = new.id, new.passage
  insert(graph.passage_vectors, 1, id)
  if passage.subject ~= '' and redis.call('HINCRBY', graph.subjects, passage.subject, 1) == 1 then
    insert(graph.subject_vectors, 2, passage.subject)
  end
  for n = 1, #passage.relations do insert(graph.triple_vectors, 2 + n, id .. ':' .. (n - 1)) end
  change_links('ZADD', id, passage)
end

local function remove(id)
  local passage = cjson.decode(redis.call('HGET', graph.passages, id))
  redis.call('HDEL', graph.passages, id)
  redis.call('VREM', graph.passage_vectors, id)
  if passage.subject ~= '' and redis.call('HINCRBY', graph.subjects, passage.subject, -1) == 0 then
    redis.call('HDEL', graph.subjects, passage.subject)
    redis.call('VREM', graph.subject_vectors, passage.subject)
  end
  for n = 1, #passage.relations do redis.call('VREM', graph.triple_vectors, id .. ':' .. (n - 1)) end
  change_links('ZREM', id, passage)
end

local function replace(old)
  local ids, kept = {}, {}
  for position, new in ipairs(passages) do
    if new.passage then add(new) end
    redis.call('HSET', graph.passages, new.id, new.record) -- a known one may have moved in the text
    ids[position], kept[new.id] = new.id, true
  end
  for _, id in ipairs(old and old.passages or {}) do
    if not kept[id] then remove(id) end
  end
  keep_filing(graph.filings, source, {revision = revision, passages = ids}, record)
  keep_record(graph.documents, source, record)
end

if is_below(graph.floor, revision) then return 0 end
local filing = filing_of(graph.filings, source)
local old = filing and cjson.decode(filing)
if not old or precedes(old.revision, revision) then
  -- A script that fails keeps its earlier writes, so everything is checked first.
  for _, new in ipairs(passages) do
    if redis.call('HEXISTS', graph.passages, new.id) == 0 then
      if new.vectors == '' then return 0 end
      new.passage = cjson.decode(new.record)
      if not fits(graph.passage_vectors, nth_vector(new, 1)) then
        return redis.error_reply(WRONG_DIMENSIONS)
      end
    end
  end
  replace(old)
end

return 1
