-- Tells a shard: this source is now at this revision, with these items or with none.
--
-- No script may keep Redis for long, so a large source is placed in parts. `stage` adds some of
-- its items as spare ones, `place` makes the switch and leaves the former items spare, and `sweep`
-- takes spare ones out. `place` begins the sweep, so a small source needs nothing else.
--
-- Returns 1; or 2 if there is more to sweep; or 0 with nothing written when an item that came
-- without a vector is not there, or the tenant has been removed since.
local function place_in_parts(mode, source, revision, keys, items)
  local MOST_SWEPT = 32
  local owner = redis.sha1hex(source):sub(1, 16)
  local function spare(command, ids)
    local members = {}
    for i, id in ipairs(ids) do members[i] = owner .. id end
    change_members(command, keys.spare, members)
  end

  if is_below(keys.floor, revision) then return 0 end
  local filing = filing_of(keys.filings, source)
  local old = filing and cjson.decode(filing)
  if mode ~= 'sweep' and (not old or precedes(old.revision, revision)) then
    -- A script that fails keeps its earlier writes, so everything is checked first.
    local refusal = items.refusal()
    if refusal then return refusal end
    if mode == 'stage' then
      spare('ZADD', items.stage())
    else
      local kept, left = items.replace(old)
      spare('ZREM', kept)
      spare('ZADD', left)
    end
  end
  if mode == 'stage' then return 1 end

  local swept = with_prefix(keys.spare, owner, MOST_SWEPT)
  for _, member in ipairs(swept) do
    items.remove(member:sub(#owner + 1))
    redis.call('ZREM', keys.spare, member)
  end
  return #swept == MOST_SWEPT and with_prefix(keys.spare, owner, 1)[1] and 2 or 1
end
