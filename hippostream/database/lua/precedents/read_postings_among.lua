#!lua flags=no-writes
-- For each term: which of these runs have it, as JSON. A run is given as its time and its id.
local postings, runs, found = KEYS[1], cjson.decode(ARGV[2]), {}
for i, term in ipairs(cjson.decode(ARGV[1])) do
  found[i] = {}
  if with_prefix(postings, term, 1)[1] then
    local members = {}
    for n, run in ipairs(runs) do members[n] = term .. run end
    for n, is_held in ipairs(redis.call('ZMSCORE', postings, unpack(members))) do
      if is_held then table.insert(found[i], n - 1) end
    end
  end
end
return cjson.encode(found)
