local graph = {
  documents = KEYS[1], filings = KEYS[2], passages = KEYS[3], mentions = KEYS[4],
  relations = KEYS[5], subjects = KEYS[6], passage_vectors = KEYS[7], subject_vectors = KEYS[8],
  triple_vectors = KEYS[9], floor = KEYS[10], crowd = KEYS[11], spare = KEYS[12],
}
local index = {graph.passage_vectors, graph.crowd}

local function passages_of(source)
  return cjson.decode(redis.call('HGET', graph.filings, source) or '{}').passages or {}
end
