#!lua flags=no-writes
-- uses index, graph
-- Returns every passage of these documents, each followed by its score, as JSON.
local score, found = scorer(index, ARGV[1]), {}
for _, source in ipairs(cjson.decode(ARGV[2])) do
  local filing = redis.call('HGET', graph.filings, source)
  for _, id in ipairs(filing and cjson.decode(filing).passages or {}) do
    table.insert(found, id)
    table.insert(found, score(id))
  end
end
return cjson.encode(found)
