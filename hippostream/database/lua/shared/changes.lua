-- A stream of a tenant's latest changes to evidence, each with its topics.
local MOST_CHANGES, CHANGES_LIFETIME, EVERYTHING = 256, 600, '*'

-- Topics are hashes of a run's words, so with a run that goes, all earlier changes go too.
local function note_change(changes, topics)
  redis.call('XADD', changes, 'MAXLEN', topics == EVERYTHING and 1 or MOST_CHANGES, '*', 'topics', topics)
  redis.call('EXPIRE', changes, CHANGES_LIFETIME)
end
