#!lua
-- Keeps the latest verdict on a problem, and the counts that follow from it. Returns a status.
local keys, offered = verdict_keys(), ARGV[1]
local new = cjson.decode(offered)

-- At the same time, wrong outranks right, as it does for the trajectory that was learned.
local function order(verdict, text)
  return digits(verdict.time) .. (verdict.correct and '0' or '1') .. text
end

local function says_the_same(a, b)
  return a.correct == b.correct and table.concat(a.items, ' ') == table.concat(b.items, ' ')
end

if is_below(keys.floor, digits(new.logged_at)) then return 'retracted' end
local held = redis.call('HGET', keys.verdicts, new.problem_id)
local old = held and cjson.decode(held)
local is_repeat = old and says_the_same(old, new)
if old then
  if not precedes(order(old, held), order(new, offered)) then
    note_loser(keys, old, new)
    return is_repeat and 'duplicate' or 'superseded'
  end
  note_loser(keys, new, old)
  count_verdict(keys, old, -1)
end
count_verdict(keys, new, 1)
redis.call('HSET', keys.verdicts, new.problem_id, offered)
return is_repeat and 'duplicate' or 'applied'
