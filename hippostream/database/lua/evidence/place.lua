#!lua
-- uses changes
-- This source is now at this revision, with this evidence or with none.
-- Returns 1, or 0 with nothing written when the tenant has been removed since.
local facts, filings, postings, observations, failures, topics, floor, task_vectors, task_crowd, changes = unpack(KEYS)
local source, revision, record, offered = unpack(ARGV, 1, 4)
local new = cjson.decode(offered)
new.revision = revision

local function count(key, members, change)
  for member, amount in pairs(members or {}) do
    if tonumber(redis.call('ZINCRBY', key, change * amount, member)) <= 0 then
      redis.call('ZREM', key, member)
    end
  end
end

-- A filing lists all that its source has written, so that the same can be taken back.
local function post(filing, change)
  local members = {}
  for topic in filing.terms:gmatch('%x+') do
    table.insert(members, topic .. filing.time .. source)
    if change < 0 then redis.call('HDEL', observations, topic .. source) end
  end
  change_members(change > 0 and 'ZADD' or 'ZREM', postings, members)
  count(failures, filing.failures, change)
  count(topics, filing.topics, change)
end

if is_below(floor, revision) then return 0 end
local filing = filing_of(filings, source)
local old = filing and cjson.decode(filing)
if old and not precedes(old.revision, revision) then return 1 end

if old then post(old, -1) end
-- Format 2 kept a vector of each run's task, which must not outlive the run.
if old and old.task then redis.call('UNLINK', task_vectors, task_crowd) end
post(new, 1)
for i = 5, #ARGV, 2 do redis.call('HSET', observations, ARGV[i] .. source, ARGV[i + 1]) end
keep_filing(filings, source, new, record)
keep_record(facts, source, record)
note_change(changes, record == '' and EVERYTHING or new.terms .. ' ' .. (old and old.terms or ''))
return 1
