#!lua
-- uses index
-- This source is now at this revision, with this precedent or with none.
-- Returns 1, or 0 with nothing written when a task that came without a vector is not there,
-- or the tenant has been removed since.
local precedents, filings, postings, task_vectors, failures, floor, task_crowd = unpack(KEYS)
local index = {task_vectors, task_crowd}
local source, revision, record, offered, vector = unpack(ARGV)
local new = cjson.decode(offered)
new.revision = revision

local function has_postings(term)
  return with_prefix(postings, term, 1)[1] ~= nil
end

-- A filing lists all that its source has written, so that the same can be taken back.
local function post(filing, change)
  for term in filing.terms:gmatch('%x+') do
    local posting = term .. filing.time .. source
    if change > 0 then redis.call('ZADD', postings, 0, posting) else redis.call('ZREM', postings, posting) end
  end
  for failure, count in pairs(filing.failures) do
    if tonumber(redis.call('ZINCRBY', failures, change * count, failure)) <= 0 then
      redis.call('ZREM', failures, failure)
    end
  end
end

if is_below(floor, revision) then return 0 end
local filing = filing_of(filings, source)
local old = filing and cjson.decode(filing)
if old and not precedes(old.revision, revision) then return 1 end

if new.task and not has_postings(new.task) then
  if vector == '' then return 0 end
  if not fits(index, vector) then return redis.error_reply(WRONG_DIMENSIONS) end
  add_vector(index, vector, new.task, true)
end
if old then post(old, -1) end
post(new, 1)
if old and old.task and not has_postings(old.task) then remove_vector(index, old.task) end
keep_filing(filings, source, new, record)
keep_record(precedents, source, record)
return 1
