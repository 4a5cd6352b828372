-- The ranks of a step's holders; see OUTCOME_RANKS in memory/model/trajectory.py.
local CORRECT, SPARE = '0', '3'

local shard = {
  vectors = KEYS[1], sources = KEYS[2], placements = KEYS[3], steps = KEYS[4], holders = KEYS[5],
  members = KEYS[6], floor = KEYS[7], crowd = KEYS[8], spare = KEYS[9], keywords = KEYS[10],
  keyword_filings = KEYS[11],
}
local index = {shard.vectors, shard.crowd}

-- Of the steps that share an index entry, the one with the best outcome: step, rank, source.
local function best_holder(entry)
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
