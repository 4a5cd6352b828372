-- Put in front of every script.

local ID_LENGTH = 32

-- Lua's own `<` on strings follows the server's locale.
local function precedes(a, b)
  for i = 1, math.min(#a, #b) do
    if a:byte(i) ~= b:byte(i) then return a:byte(i) < b:byte(i) end
  end
  return #a < #b
end

-- An empty record says that the source is no longer on this shard.
local function keep_record(records, source, record)
  if record ~= '' then
    redis.call('HSET', records, source, record)
  else
    redis.call('HDEL', records, source)
  end
end

-- A revision is its head's floor and then a count, in digits. One from before the tenant's
-- removal must not be written.
local function is_below(floor, revision)
  return precedes(revision, redis.call('GET', floor) or '')
end

-- An id may spell a person's name. See `mark_of` in memory/model/alias.py.
local function mark_of(source)
  return 'gone:' .. (source:match('^forgotten:%x+:(%x+)$') or redis.sha1hex(source):sub(1, 20))
end

local function filing_of(filings, source)
  return redis.call('HGET', filings, source) or redis.call('HGET', filings, mark_of(source))
end

-- What says that a source has nothing here stays, under its mark, to turn away older revisions.
-- After a tenant's removal the floor does that.
local function keep_filing(filings, source, filing, record)
  redis.call('HDEL', filings, source, mark_of(source))
  if record ~= '' or tonumber(filing.revision:sub(16)) > 0 then
    redis.call('HSET', filings, record ~= '' and source or mark_of(source), cjson.encode(filing))
  end
end

local function verdict_keys()
  return {
    verdicts = KEYS[1], marks = KEYS[2], pardons = KEYS[3], tally = KEYS[4], floor = KEYS[5],
    mutings = KEYS[6], owners = KEYS[7], shadowed = KEYS[8], revisions = KEYS[9],
  }
end

local function digits(time)
  return string.format('%015d', time)
end

-- Adds a verdict to the counts, or with -1 takes it out of them.
local function count_verdict(keys, verdict, change)
  local side = verdict.correct and 'right' or 'wrong'
  for _, item in ipairs(verdict.items) do
    local mark = item .. '\0' .. side .. digits(verdict.time) .. verdict.problem_id
    if change > 0 then redis.call('ZADD', keys.marks, 0, mark) else redis.call('ZREM', keys.marks, mark) end
  end
  if verdict.owner then
    local owned = verdict.owner .. verdict.problem_id
    if change > 0 then redis.call('ZADD', keys.owners, 0, owned) else redis.call('ZREM', keys.owners, owned) end
  end
  local counted = {#verdict.items > 0 and 'recalled' or 'unaided', verdict.group}
  for _, name in pairs(counted) do
    local field = name .. ':' .. side
    if redis.call('HINCRBY', keys.tally, field, change) == 0 then redis.call('HDEL', keys.tally, field) end
  end
end

-- Notes a change that lost to one logged before it, which a removal of the tenant may take alone.
local function note_loser(keys, winner, loser)
  if loser.logged_at > math.max(winner.logged_at, redis.call('GET', keys.shadowed) or 0) then
    redis.call('SET', keys.shadowed, digits(loser.logged_at))
  end
end

-- Whether these are still the live and the next generation.
local function are_current(generations, live, next)
  local held = cjson.decode(redis.call('GET', generations) or '{"live": {"name": ""}}')
  return held.live.name == live and (held.next and held.next.name or '') == next
end

-- `holders` and `members` are sorted sets of pairs, each a prefix followed by hexadecimal text.
local function with_prefix(key, prefix, count)
  return redis.call('ZRANGEBYLEX', key, '[' .. prefix, '(' .. prefix .. 'g', 'LIMIT', 0, count)
end

-- Takes a buffer of spans out of its tenant's total, which is the field '' of their sizes.
local function release_buffer(buffer, expiries, sizes)
  local size = redis.call('HGET', sizes, buffer)
  if size then
    redis.call('HDEL', sizes, buffer)
    if redis.call('HINCRBY', sizes, '', -size) == 0 then redis.call('HDEL', sizes, '') end
  end
  redis.call('ZREM', expiries, buffer)
end

-- Adds these members to a sorted set that is searched by prefix, or takes them out.
local function change_members(command, key, members)
  local AT_ONCE = 1000
  for first = 1, #members, AT_ONCE do
    local arguments = {}
    for i = first, math.min(first + AT_ONCE - 1, #members) do
      if command == 'ZADD' then table.insert(arguments, '0') end
      table.insert(arguments, members[i])
    end
    redis.call(command, key, unpack(arguments))
  end
end
